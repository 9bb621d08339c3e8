"""Mounts as the tar archives that an engine's `cp` takes and gives."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Callable, Iterable
from typing import IO

from podshed.errors import PodshedError

Owner = tuple[int, int]
_Member = tuple[tarfile.TarInfo, IO[bytes] | None]
_END_MARKER = bytes(2 * tarfile.BLOCKSIZE)


class CutShort(PodshedError):
    """Docker's API answers before it copies, so `cp` can succeed with a part of an archive."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"a mount didn't arrive whole: {cause}")


def of_file(path: str, data: bytes, mode: int, owner: Owner) -> bytes:
    member = _entry(path, tarfile.REGTYPE, mode, owner)
    member.size = len(data)
    return _packed([(member, io.BytesIO(data))])


def of_folders(names: Iterable[str], owner: Owner) -> bytes:
    return _packed((_entry(name, tarfile.DIRTYPE, 0o755, owner), None) for name in names)


def owned_by(archive: bytes, owner: Owner) -> bytes:
    def change(member: tarfile.TarInfo) -> None:
        member.uid, member.gid = owner

    return _changed(archive, change)


def folder_in(archive: bytes) -> bytes:
    """`cp` puts the folder's own name in front of each path."""

    def change(member: tarfile.TarInfo) -> None:
        member.name = member.name.partition("/")[2] or "."
        if member.islnk():
            member.linkname = member.linkname.partition("/")[2]

    return _changed(archive, change)


def file_in(archive: bytes) -> bytes:
    members = _members(archive)
    if len(members) != 1 or (content := members[0][1]) is None:
        raise PodshedError("it replaced a mounted file with something else")
    return content.read()


def _entry(name: str, kind: bytes, mode: int, owner: Owner) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type, member.mode, (member.uid, member.gid) = kind, mode, owner
    return member


def _changed(archive: bytes, change: Callable[[tarfile.TarInfo], None]) -> bytes:
    members = _members(archive)
    for member, _ in members:
        change(member)
    return _packed(members)


def _members(archive: bytes) -> list[_Member]:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as source:
            members, end = source.getmembers(), source.offset
    except tarfile.TarError as error:
        raise CutShort(error) from error
    if not archive.startswith(_END_MARKER, end):  # tarfile takes a cut between two members for the end
        raise CutShort("its archive has no end")
    return [
        (m, io.BytesIO(archive[m.offset_data : m.offset_data + m.size]) if m.isreg() else None)
        for m in members
    ]


def _packed(members: Iterable[_Member]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for member, content in members:
            archive.addfile(member, content)
    return buffer.getvalue()
