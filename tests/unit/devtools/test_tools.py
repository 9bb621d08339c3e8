import platform
import threading

import pytest

from devtools import locks, tools


@pytest.mark.parametrize("install", [lambda: tools.install("1.34"), tools.install_for_tests])
def test_debian_and_conda_forge_are_asked_at_the_same_time(install, tmp_path, monkeypatch):
    asked = {"Debian": threading.Event(), "conda-forge": threading.Event()}
    overlaps = []

    def download(source):
        asked[source].set()
        overlaps.append(all(event.wait(30) for event in asked.values()))
        return tmp_path

    monkeypatch.setattr(locks, "CACHE", tmp_path)
    monkeypatch.setattr(tools, "_install_debian_packages", lambda: download("Debian"))
    monkeypatch.setattr(tools, "_unpack_debian_packages", lambda _: download("Debian"))
    monkeypatch.setattr(tools, "_conda_prefix", lambda _: download("conda-forge"))
    monkeypatch.setattr(tools, "_install_node_function", lambda: None)
    install()
    assert set(overlaps) == {True}


@pytest.mark.parametrize(("machine", "source"), [("x86_64", "etcd=3.4"), ("aarch64", "etcd-server")])
def test_etcd_comes_from_debian_where_conda_forge_has_none(machine, source, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(locks, "CACHE", tmp_path)
    monkeypatch.setattr(tools, "_install_debian_packages", lambda: None)
    monkeypatch.setattr(tools, "_unpack_debian_packages", asked.extend)
    monkeypatch.setattr(tools, "_conda_prefix", lambda specs: asked.extend(specs) or tmp_path)
    tools.install("1.34")
    assert [package for package in asked if package.startswith("etcd")] == [source]
