import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from podshed.render.helm import cache
from podshed.render.helm.cache import ChartCache, cache_folder
from podshed.render.helm.source import source_of


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "charts"


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (0, path.stat().st_mtime - seconds))


def test_an_entry_lasts_a_day(folder):
    ChartCache(folder).put(["a"], b"one\ntwo")
    age(folder, 23 * 3600)
    assert (ChartCache(folder).get(["a"]), ChartCache(folder).get(["b"])) == (b"one\ntwo", None)
    age(folder, 3600)
    assert ChartCache(folder).get(["a"]) is None


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 3500), ("MAX_ENTRIES", 3)])
def test_the_oldest_entries_make_room(folder, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    for number in range(6):
        ChartCache(folder).put([number], bytes(1000))
        age(folder, 1)
    assert [number for number in range(6) if ChartCache(folder).get([number])] == [3, 4, 5]


def test_a_short_entry_is_a_miss(folder):
    ChartCache(folder).put(["a"], bytes(1000))
    os.truncate(next(folder.iterdir()), 500)
    assert ChartCache(folder).get(["a"]) is None


def test_renders_at_once_see_only_whole_entries(folder):
    archives = [bytes([number]) * 200_000 for number in range(4)]

    def render(number):
        ChartCache(folder).put(["a"], archives[number % 4])
        return ChartCache(folder).get(["a"])

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(render, range(64))) <= set(archives)
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("kind", ["open", "link", "file"])
def test_a_folder_that_is_not_the_users_alone_is_not_used(folder, tmp_path, kind):
    (tmp_path / "other").mkdir(0o700)
    if kind == "open":
        folder.mkdir()
        folder.chmod(0o777)
    elif kind == "link":
        folder.symlink_to(tmp_path / "other")
    else:
        folder.touch()
    ChartCache(folder).put(["a"], b"chart")
    assert ChartCache(folder).get(["a"]) is None
    assert set(tmp_path.rglob("*")) == {folder, tmp_path / "other"}


def test_a_confined_renders_cache_is_beside_its_scratch_folder():
    scratch, variables = Path("/tmp/render"), {"XDG_CACHE_HOME": "/cache"}
    assert cache_folder(variables, scratch, confined=True).parent == scratch.parent
    assert cache_folder(variables, scratch, confined=False) == Path("/cache/podshed/charts")


@pytest.mark.parametrize(
    ("repo", "chart", "version", "is_fixed"),
    [
        ("https://a.example", "db", "v1.2.3-rc.1+4", True),
        ("https://a.example", "db", "1.2", False),
        ("https://a.example", "db", "^1.2.3", False),
        ("https://a.example", "db", "", False),
        ("oci://a.example:5000/b", "db", "1.2.3", True),
        ("", "oci://a.example/db:1.2.3", "", True),
        ("", "oci://a.example/db@sha256:00", "", True),
        ("", "oci://a.example/db:latest", "", False),
        ("", "https://a.example/db.tgz", "1.2.3", False),
    ],
)
def test_only_an_exact_version_is_cached(repo, chart, version, is_fixed):
    assert source_of(repo, chart, version).is_fixed is is_fixed
