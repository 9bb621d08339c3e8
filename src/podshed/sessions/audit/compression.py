"""Undoing gzip, and base64 around it, a bounded piece at a time."""

import binascii
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from podshed.errors import PodshedError

PIECE_BYTES = 64 * 1024
GZIP_IN_BASE64 = "H4sI"

_GZIP = b"\x1f\x8b"
_BASE64_RUN = re.compile(rb"[^=]+=*")
# With less room than a record needs, Python 3.11 waits for more input before it gives the rest.
_UNZIPPED_BYTES = 1024 * 1024
_LINE_BREAK_AS_MAGIC = re.compile(r"\(b'(\\[rn])+'\)")


class TooLarge(Exception):
    pass


class Budget:
    """What one request may unzip to, over all its layers."""

    def __init__(self, size: float) -> None:
        self._left = size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLarge


def pieces_of(data: bytes) -> Iterator[bytes]:
    return (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))


def unzipped(pieces: Iterable[bytes], budget: Budget) -> Iterator[bytes]:
    """Plain bytes pass through."""
    head, pieces = _peek(pieces)
    if head.startswith(GZIP_IN_BASE64.encode()):
        return _gunzip(_from_base64(pieces), budget)
    return _gunzip(pieces, budget) if head.startswith(_GZIP) else pieces


def _peek(pieces: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    rest, head = iter(pieces), b""
    while len(head) < len(GZIP_IN_BASE64) and (piece := next(rest, None)) is not None:
        head += piece
    return head, chain([head], rest)


def _from_base64(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Wrapped lines, and several encodings one after another."""
    waiting = b""
    for piece in pieces:
        waiting += b"".join(piece.split())
        whole = len(waiting) - len(waiting) % 4
        try:
            yield from map(binascii.a2b_base64, _BASE64_RUN.findall(waiting, 0, whole))
        except binascii.Error as error:
            raise PodshedError(f"the base64 data is damaged: {error}") from error
        waiting = waiting[whole:]


class _File:
    """Pieces as a file. Like a pipe, it gives what it has."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._unread = iter(pieces), b""

    def read(self, size: int) -> bytes:
        while len(self._unread) < min(size, len(_GZIP)) and (piece := next(self._pieces, None)) is not None:
            self._unread += piece
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def seek(self, offset: int) -> int:
        raise io.UnsupportedOperation


def _gunzip(pieces: Iterable[bytes], budget: Budget) -> Iterator[bytes]:
    """Reads joined archives too, as Firehose and `cat` make them."""
    archive = gzip.GzipFile(fileobj=_File(pieces), mode="rb")
    while True:
        try:
            if not (plain := archive.read1(_UNZIPPED_BYTES)):
                return
        except EOFError:
            yield b"\0"  # The archive is cut short. This makes it read as a cut line, wherever the cut fell.
            return
        except (gzip.BadGzipFile, zlib.error) as error:
            if not _LINE_BREAK_AS_MAGIC.search(str(error)):  # blank lines at the end are no damage
                raise PodshedError(f"the gzip data is damaged: {error}") from error
        else:
            budget.spend(len(plain))
            yield plain
