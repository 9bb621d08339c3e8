"""Manifests and configs that have been read before. A digest names their bytes, so they never go stale."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache

from podshed.oci.registry import MAX_DOCUMENT_BYTES, Repository, has_digest

MAX_BYTES = 16 * 2**20
MAX_FILES = 1000


class Documents:
    """Each is kept for its own repository, so naming a private image's digest elsewhere gains nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        """With a `folder` they outlast the process. One that can't be written is done without."""
        self._folder = folder
        self._memory = LRUCache[str, bytes](MAX_BYTES, getsizeof=lambda document: len(document) + 200)

    def find(self, repository: Repository, digest: str) -> bytes | None:
        key = _key(repository, digest)
        if key not in self._memory and self._folder:
            with suppress(OSError), (self._folder / key).open("rb") as file:
                if has_digest(document := file.read(MAX_DOCUMENT_BYTES), digest):
                    self._memory[key] = document
        return self._memory.get(key)

    async def fetch(self, repository: Repository, kind: str, digest: str) -> bytes:
        if (document := self.find(repository, digest)) is None:
            key = _key(repository, digest)
            document = self._memory[key] = await repository.fetch(kind, digest)
            if self._folder:
                with suppress(OSError):
                    _store(self._folder / key, document)
        return document


def _key(repository: Repository, digest: str) -> str:
    return hashlib.sha256(f"{repository.name}@{digest}".encode()).hexdigest()


def _store(path: Path, document: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(document)  # a reader checks the digest, so half a file does no harm
    total = 0
    newest_first = sorted(path.parent.iterdir(), key=lambda file: -file.stat().st_mtime_ns)
    for count, file in enumerate(newest_first):
        total += file.stat().st_size
        if total > MAX_BYTES or count >= MAX_FILES:
            file.unlink()
