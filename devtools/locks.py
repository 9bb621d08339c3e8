"""File locks that let terminals and test workers share one cluster. A killed holder frees its lock."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

from devtools.layout import CACHE, CLUSTER_NAME
from devtools.shell import say


def _open(name: str) -> IO[str]:
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    return (CACHE / "locks" / name).open("a")


def _take(file: IO[str], mode: int, purpose: str) -> None:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        say(f"waiting for {purpose}")
        fcntl.flock(file, mode)


@contextmanager
def only_one(name: str) -> Iterator[None]:
    with _open(name) as file:
        _take(file, fcntl.LOCK_EX, f"another process that holds the lock {name!r}")
        yield


class ReadWriteLock:
    """Many users or one changer. Users that arrive after a waiting changer queue behind it.

    It nests within one process. Going from shared to exclusive lets go in between.
    """

    def __init__(self, name: str) -> None:
        self._queue = _open(f"{name}.queue")
        self._file = _open(name)
        self._mode = fcntl.LOCK_UN

    @contextmanager
    def hold(self, *, exclusive: bool) -> Iterator[None]:
        before, wanted = self._mode, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        if before in (wanted, fcntl.LOCK_EX):
            yield
            return
        fcntl.flock(self._file, fcntl.LOCK_UN)
        _take(self._queue, fcntl.LOCK_EX, "a test that changes the installation")
        try:
            _take(self._file, wanted, "the tests that use the installation")
        finally:
            fcntl.flock(self._queue, fcntl.LOCK_UN)
        self._mode = wanted
        try:
            yield
        finally:
            fcntl.flock(self._file, before)
            self._mode = before


@cache
def installation() -> ReadWriteLock:
    return ReadWriteLock(f"{CLUSTER_NAME}.installation")
