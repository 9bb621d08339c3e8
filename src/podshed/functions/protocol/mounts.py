"""Copies bind mounts into a pod and back. What comes back was made by the function, so it is checked whole
before any of it is written, and no symlink is ever followed."""

from __future__ import annotations

import io
import os
import stat
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from podshed.functions.protocol.calls import MAX_STREAM_BYTES, CallFailed

MAX_ENTRIES = 100_000
_MAX_SYMLINK_HOPS = 40
_TOO_BIG = f"it holds more than {MAX_STREAM_BYTES >> 20} MiB or {MAX_ENTRIES} files"

Name = tuple[str, ...]


class Entry(NamedTuple):
    kind: str  # folder, file or symlink
    mode: int = 0
    data: bytes = b""
    link: str = ""


Tree = dict[Name, Entry]


def pack(source: str) -> bytes:
    """A file's bytes, or a tar archive of a folder."""
    path = Path(source)
    try:
        if path.is_dir():
            return _pack_folder(path)
        if path.stat().st_size > MAX_STREAM_BYTES:
            raise ValueError(_TOO_BIG)
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise CallFailed(f"can't mount {source}: {error}") from error


def copy_back(mounts: list[tuple[str, bytes, bytes]]) -> None:
    """Takes each mount's source, what was sent and what came back. Touches only what the function changed."""
    trees = {}
    for source, before, after in mounts:
        with _blaming(source):
            if Path(source).is_dir():
                trees[source] = old, new = _unpack(before), _unpack(after)
                _check_symlinks(old, new)
    for source, before, after in mounts:
        with _blaming(source):
            if source in trees:
                _apply(source, *trees[source])
            elif after != before:
                with os.fdopen(os.open(source, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW), "wb") as file:
                    file.write(after)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, tarfile.TarError) as error:
        raise CallFailed(f"can't copy {source} back: {error}") from error


def _pack_folder(root: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        # Busybox refuses an archive with no members.
        top = tarfile.TarInfo(".")
        top.type, top.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(top)
        for count, path in enumerate(_walk(root)):
            found = path.lstat()
            if count >= MAX_ENTRIES or buffer.tell() + found.st_size > MAX_STREAM_BYTES:
                raise ValueError(_TOO_BIG)
            member = tarfile.TarInfo(str(path.relative_to(root)))
            member.mode, member.mtime = found.st_mode & 0o777, max(int(found.st_mtime), 0)
            if stat.S_ISREG(found.st_mode):
                member.size, member.mode = found.st_size, member.mode | 0o400
                with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
                    archive.addfile(member, file)
            elif stat.S_ISDIR(found.st_mode):
                member.type, member.mode = tarfile.DIRTYPE, member.mode | 0o700
                archive.addfile(member)
            elif stat.S_ISLNK(found.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, str(path.readlink())
                archive.addfile(member)
    return buffer.getvalue()


def _walk(root: Path) -> Iterator[Path]:
    folders = [root]
    while folders:
        for path in sorted(folders.pop().iterdir()):
            yield path
            if not path.is_symlink() and path.is_dir():
                folders.append(path)


def _name(text: str) -> Name:
    parts = tuple(part for part in text.split("/") if part not in ("", "."))
    if text.startswith("/") or ".." in parts:
        raise ValueError(f"{text} lies outside the mount")
    return parts


def _unpack(data: bytes) -> Tree:
    tree: Tree = {(): Entry("folder")}
    total = 0
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            name = _name(member.name)
            if not name:
                continue
            if name in tree or tree.get(name[:-1], Entry("")).kind != "folder":
                raise ValueError(f"{member.name} is there twice, or isn't in a folder")
            tree[name] = entry = _entry(member, data, tree)
            total += len(entry.data)
            if total > MAX_STREAM_BYTES or len(tree) > MAX_ENTRIES + 1:
                raise ValueError(_TOO_BIG)
    return tree


def _entry(member: tarfile.TarInfo, data: bytes, tree: Tree) -> Entry:
    mode = member.mode & 0o777
    if member.isdir():
        return Entry("folder", mode | 0o700)
    if member.issym():
        return Entry("symlink", link=member.linkname)
    if member.islnk() and _name(member.linkname) in tree:
        return tree[_name(member.linkname)]
    if member.isreg() and not member.issparse():
        return Entry("file", mode, data[member.offset_data : member.offset_data + member.size])
    raise ValueError(f"{member.name} isn't a file, a folder or a symlink")


def _check_symlinks(old: Tree, new: Tree) -> None:
    """Whatever reads the folder next would follow a new symlink to the caller's other files."""
    for name, entry in new.items():
        if entry.kind != "symlink" or (old.get(name) == entry and _leads_out(name, old)):
            continue
        if _leads_out(name, new):
            raise ValueError(f"the symlink {'/'.join(name)} leads out of the mount")


def _leads_out(name: Name, tree: Tree) -> bool:
    place: list[str] = []
    waiting, hops = list(reversed(name)), 0
    while waiting:
        part = waiting.pop()
        if part == "..":
            if not place:
                return True
            place.pop()
        elif part not in ("", "."):
            entry = tree.get((*place, part))
            if entry is None:
                return ".." in waiting  # it could be a symlink under another spelling, or become one
            if entry.kind != "symlink":
                place.append(part)
            elif entry.link.startswith("/") or (hops := hops + 1) > _MAX_SYMLINK_HOPS:
                return True
            else:
                waiting += reversed(entry.link.split("/"))
    return False


def _apply(root: str, old: Tree, new: Tree) -> None:
    for name in sorted(old, reverse=True):
        if name not in new or new[name].kind != old[name].kind:
            with _parent(root, name) as folder, suppress(FileNotFoundError):
                (os.rmdir if old[name].kind == "folder" else os.unlink)(name[-1], dir_fd=folder)
    for name in sorted(new):
        if new[name] != old.get(name):
            with _parent(root, name) as folder:
                _write(folder, name[-1], new[name])


def _write(folder: int, name: str, entry: Entry) -> None:
    if entry.kind == "folder":
        with suppress(FileExistsError):
            os.mkdir(name, entry.mode, dir_fd=folder)
        return
    # A rename replaces a symlink or a hard link instead of writing through it.
    draft = f".podshed-{os.urandom(6).hex()}"
    if entry.kind == "symlink":
        os.symlink(entry.link, draft, dir_fd=folder)
    else:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
        ) as file:
            file.write(entry.data)
            os.fchmod(file.fileno(), entry.mode)
    os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def _parent(root: str, name: Name) -> Iterator[int]:
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open(root, flags)
    try:
        for part in name[:-1]:
            above, folder = folder, os.open(part, flags, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)
