import io
import os
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.functions.protocol import mounts
from podshed.functions.protocol.mounts import copy_back, pack


def archive(*members):
    """Each member is (name, type, link target or content)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, kind, value in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(value)
            else:
                member.linkname = value
            tar.addfile(member, io.BytesIO(value.encode()))
    return buffer.getvalue()


def file(name, content="new"):
    return name, tarfile.REGTYPE, content


def link(name, target):
    return name, tarfile.SYMTYPE, target


def folder(name):
    return name, tarfile.DIRTYPE, ""


@pytest.fixture
def mount(tmp_path):
    (tmp_path / "outside").write_text("mine")
    (tmp_path / "mount").mkdir()
    return tmp_path / "mount"


@pytest.mark.parametrize(
    "members",
    [
        [file("../outside")],
        [file("/outside")],
        [link("up", ".."), file("up/outside")],
        [link("x", "../outside"), file("x")],
        [link("x", "/etc/passwd")],
        [link("here", "."), link("x", "here/../outside")],
        [link("x", "HERE/../outside")],
        [link("x", "y"), link("y", "x")],
        [("x", tarfile.LNKTYPE, "../outside")],
        [("x", tarfile.CHRTYPE, "")],
    ],
)
def test_nothing_is_written_if_any_of_it_would_lead_out_of_the_mount(mount, members):
    with pytest.raises(PodshedError, match="can't copy") as refusal:
        copy_back([(str(mount), pack(str(mount)), archive(file("fine"), *members))])
    assert refusal.value.exit_code == 125
    assert list(mount.iterdir()) == []
    assert (mount.parent / "outside").read_text() == "mine"


def test_links_that_were_there_are_replaced_and_never_written_through(mount):
    (mount / "soft").symlink_to("../outside")
    (mount / "kept").symlink_to("../outside")
    (mount / "up").symlink_to("..")
    os.link(mount.parent / "outside", mount / "hard")
    after = archive(file("soft"), file("hard"), link("kept", "../outside"), folder("up"), file("up/outside"))
    copy_back([(str(mount), pack(str(mount)), after)])
    assert [(mount / name).read_text() for name in ("soft", "hard", "up/outside")] == ["new"] * 3
    assert (mount / "kept").read_text() == "mine"


def test_a_folder_that_became_a_symlink_during_the_call_is_not_followed(mount):
    (mount / "sub").mkdir()
    before = pack(str(mount))
    (mount / "sub").rmdir()
    (mount / "sub").symlink_to("..")
    with pytest.raises(PodshedError):
        copy_back([(str(mount), before, archive(folder("sub"), file("sub/outside")))])
    assert (mount.parent / "outside").read_text() == "mine"


def test_a_mount_over_the_limit_is_refused_either_way(mount, monkeypatch):
    before = pack(str(mount))
    monkeypatch.setattr(mounts, "MAX_STREAM_BYTES", 5000)
    copies = [(f"copy-{n}", tarfile.LNKTYPE, "a") for n in range(5)]
    with pytest.raises(PodshedError, match="holds more than"):
        copy_back([(str(mount), before, archive(file("a", "x" * 1000), *copies))])
    (mount / "big").write_bytes(bytes(5001))
    with pytest.raises(PodshedError, match="holds more than"):
        pack(str(mount))


names = st.sampled_from(["a", "b", "é\n", "x" * 150])
trees = st.recursive(
    st.dictionaries(names, st.binary(max_size=5)), lambda below: st.dictionaries(names, below), max_leaves=4
)


def plant(path, tree):
    path.mkdir()
    for name, value in tree.items():
        (plant if isinstance(value, dict) else Path.write_bytes)(path / name, value)
    return str(path)


def survey(path):
    return {p.name: survey(p) if p.is_dir() else p.read_bytes() for p in path.iterdir()}


@given(trees, trees)
def test_after_copying_back_the_folder_is_what_the_function_left(before, after):
    with tempfile.TemporaryDirectory() as scratch:
        mount, left = plant(Path(scratch, "mount"), before), plant(Path(scratch, "left"), after)
        copy_back([(mount, pack(mount), pack(left))])
        assert survey(Path(mount)) == after
