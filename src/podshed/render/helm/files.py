"""A chart's files, from a folder or an archive and back, as Helm's loader sees them."""

from __future__ import annotations

import gzip
import io
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from podshed.errors import PodshedError
from podshed.render.helm.ignore import HELMIGNORE, IgnoreRules
from podshed.render.repository import MAX_COPIED_BYTES, MAX_COPIED_FILES, Repository, real

MAX_ARCHIVE_BYTES = 100 * 2**20
"""Packed or unpacked. It is Helm's own limit."""
MAX_UNPACKED_BYTES = 256 * 2**20

Files: TypeAlias = "dict[str, bytes | Path]"
"""By the path inside the chart. A file of the repository isn't read until it is needed."""


class Reader:
    """Reads all the charts of one step, within one set of limits."""

    def __init__(self, repository: Repository, *, confined: bool) -> None:
        self._repository, self._confined = repository, confined
        self._files = self._copied = self._unpacked = 0

    def folder(self, top: Path) -> Files:
        rules_file = top / HELMIGNORE
        self._repository.check(rules_file)
        text = self._repository.read(rules_file) if rules_file.exists() else b""
        rules = IgnoreRules(text, self._repository.name(rules_file))
        return dict(self._walk(top, "", rules, (real(top),)))

    def archive(self, data: bytes, name: str) -> Files:
        files: Files = {}
        try:
            with gzip.open(io.BytesIO(data)) as packed:
                plain = packed.read(MAX_ARCHIVE_BYTES + 1)
            if len(plain) > MAX_ARCHIVE_BYTES:
                raise PodshedError(f"{name} unpacks to more than {MAX_ARCHIVE_BYTES >> 20} MiB.")
            self._count(unpacked=len(plain))
            with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
                for member in archive:
                    self._count(unpacked=member.size if member.issparse() else 0)
                    if not member.isdir():
                        stream = archive.extractfile(member) if member.isfile() else None
                        files[_inner_path(member.name)] = stream.read() if stream else b""
        except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError):
            raise PodshedError(f"{name} is not a chart archive, or is damaged.") from None
        return files

    def _walk(
        self, folder: Path, prefix: str, rules: IgnoreRules, above: tuple[Path, ...]
    ) -> Iterator[tuple[str, Path]]:
        for path in sorted(folder.iterdir()):
            is_link = path.is_symlink()
            # Whether a render fails must not tell what lies outside the repository.
            is_unknown = is_link and self._confined and not self._repository.holds(path)
            is_folder = is_unknown or path.is_dir()
            if path.name == ".git" or rules.ignores(prefix + path.name, is_folder=is_folder):
                continue
            if is_link:
                self._check_link(path, above)
            self._count(copied=0 if is_folder else path.stat().st_size)
            if is_folder:
                yield from self._walk(path, f"{prefix}{path.name}/", rules, (*above, real(path)))
            elif path.is_file():
                yield prefix + path.name, path

    def _check_link(self, link: Path, above: tuple[Path, ...]) -> None:
        self._repository.check(link)
        problem = ""
        if not link.exists():
            problem = "nothing"
        elif real(link) in above:
            problem = "a folder that holds it"
        elif self._confined and ".git" in real(link).relative_to(self._repository.root).parts:
            problem = "Git's own files"
        if problem:
            name = self._repository.name(link)
            raise PodshedError(f"{name} is a symlink to {problem}. Remove it, or list it in {HELMIGNORE}.")

    def _count(self, *, copied: int = 0, unpacked: int = 0) -> None:
        self._files += 1
        self._copied += copied
        self._unpacked += unpacked
        if self._files > MAX_COPIED_FILES or self._copied > MAX_COPIED_BYTES:
            raise PodshedError(
                f"the chart has more than {MAX_COPIED_FILES:,} files or {MAX_COPIED_BYTES >> 30} GiB. "
                f"List what Helm doesn't need in {HELMIGNORE}."
            )
        if self._unpacked > MAX_UNPACKED_BYTES:
            raise PodshedError(f"the chart's archives unpack to more than {MAX_UNPACKED_BYTES >> 20} MiB.")


def _inner_path(member: str) -> str:
    """Without the archive's own folder. It may lead out of the chart, so check it before writing there."""
    return posixpath.normpath(member.replace("\\", "/").partition("/")[2])


def content_of(file: bytes | Path, name: str) -> bytes:
    if isinstance(file, bytes):
        return file
    if file.stat().st_size > MAX_ARCHIVE_BYTES:
        raise PodshedError(f"{name} is larger than {MAX_ARCHIVE_BYTES >> 20} MiB.")
    return file.read_bytes()


def packed(files: Mapping[str, bytes | Path]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=6) as archive:
        for name, file in files.items():
            data = content_of(file, name)
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def write_folder(files: Files, top: Path) -> None:
    """Only for names that came from a folder, or from podshed."""
    rules = IgnoreRules(content_of(files.get(HELMIGNORE, b""), HELMIGNORE), HELMIGNORE)
    # A rule such as `*.tgz` would hide the supplied dependencies. The rules have done their work.
    if any(
        rules.ignores(name, is_folder=False) or rules.ignores("charts", is_folder=True)
        for name in files
        if name.startswith("charts/")
    ):
        files = {name: file for name, file in files.items() if name != HELMIGNORE}
    for name, file in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(file, bytes):
            (top / name).write_bytes(file)
        else:
            shutil.copyfile(file, top / name)
