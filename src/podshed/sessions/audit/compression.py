"""From bytes to text, through gzip and base64, a bounded piece at a time."""

import binascii
import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from podshed.errors import PodshedError

PIECE_BYTES = 64 * 1024
GZIP_IN_BASE64 = "H4sI"

_GZIP = b"\x1f\x8b"
_BASE64_RUN = re.compile(rb"[^=]+=*")
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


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


def decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    """UTF-8, or the UTF-16 that a redirection in PowerShell writes."""
    head, pieces = _peek(pieces)
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return codecs.iterdecode(pieces, "utf-16" if wide else "utf-8", errors="replace")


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
            yield b"".join(binascii.a2b_base64(run) for run in _BASE64_RUN.findall(waiting, 0, whole))
        except binascii.Error as error:
            raise PodshedError(f"the base64 data is damaged: {error}") from error
        waiting = waiting[whole:]


def _gunzip(pieces: Iterable[bytes], budget: Budget) -> Iterator[bytes]:
    """Reads joined archives too, as Firehose and `cat` make them."""
    archive = None
    for data in pieces:
        while data := data if archive else data.lstrip(b"\0\r\n"):
            archive = archive or zlib.decompressobj(_GZIP_WINDOW)
            while True:
                try:
                    plain = archive.decompress(data, PIECE_BYTES)
                except zlib.error as error:
                    raise PodshedError(f"the gzip data is damaged: {error}") from error
                budget.spend(len(plain))
                yield plain
                data = archive.unconsumed_tail
                if archive.eof or not (plain or data):
                    break
            if archive.eof:
                data, archive = archive.unused_data, None
    if archive:
        yield b"\0"  # The archive is cut short. This makes it read as a cut line, wherever the cut fell.
