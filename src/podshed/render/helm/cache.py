"""Keeps fetched charts between renders. It is only ever a shortcut, so trouble with it fails no render."""

from __future__ import annotations

import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from podshed.inputs.user_cache import user_cache

MAX_BYTES = 256 * 2**20
MAX_ENTRIES = 2000
MAX_AGE_SECONDS = 24 * 3600
"""A version can be published again, and a login can be revoked."""


def cache_folder(environment: Mapping[str, str], scratch: Path, *, confined: bool) -> Path:
    """Never inside `scratch`, which is all that confined tools can read or write."""
    own = None if confined else user_cache("charts", environment)
    return own or scratch.parent / f"podshed-charts-{os.getuid()}"


class ChartCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: Sequence[object]) -> bytes | None:
        with suppress(OSError):
            path = self._path(key)
            written = path.stat().st_mtime  # Before the clock is read, or a newer entry seems to be ahead.
            if 0 <= time.time() - written < MAX_AGE_SECONDS:
                checksum, _, archive = path.read_bytes().partition(b"\n")
                # A power cut can leave a renamed file short.
                return archive if checksum == _checksum(archive) else None
        return None

    def put(self, key: Sequence[object], archive: bytes) -> None:
        with suppress(OSError):
            path = self._path(key)
            self._make_room(len(archive))
            descriptor, draft = tempfile.mkstemp(dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as stream:
                    stream.write(_checksum(archive) + b"\n" + archive)
                Path(draft).replace(path)
            finally:
                Path(draft).unlink(missing_ok=True)

    def _path(self, key: Sequence[object]) -> Path:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        # In a shared /tmp, somebody else may have made the folder first.
        found = self._folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise PermissionError
        return self._folder / _checksum(json.dumps(key).encode()).decode()

    def _make_room(self, needed: int) -> None:
        """The oldest go first, and with them the drafts of killed renders."""
        entries = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another render has just removed it.
                found = path.stat()
                entries.append((found.st_mtime, found.st_size, path))
        for count, (written, size, path) in enumerate(sorted(entries, reverse=True), 2):
            needed += size
            if needed > MAX_BYTES or count > MAX_ENTRIES or time.time() - written > MAX_AGE_SECONDS:
                path.unlink(missing_ok=True)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
