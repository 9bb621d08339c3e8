"""Who may send records. A forged end would evict a pod under somebody's hands."""

import hmac
from contextlib import suppress
from pathlib import Path

from cachetools.func import ttl_cache

from podshed.errors import PodshedError
from podshed.inputs.files import read_text

MIN_TOKEN_BYTES = 16
_MAX_TOKEN_BYTES = 4096
_REREAD_SECONDS = 1


def read_token(file: Path) -> bytes:
    """Editors and `echo` add a line break, which is no part of the token."""
    return read_text(file, _MAX_TOKEN_BYTES, f"the token in {file}").strip().encode()


class Tokens:
    """A mounted Secret. Each key is a token, so each sender can have its own, and two can overlap."""

    def __init__(self, folder: Path | None) -> None:
        self.current = ttl_cache(ttl=_REREAD_SECONDS)(lambda: _read_all(folder) if folder else [])

    def accept(self, authorization: str) -> bool:
        scheme, _, offered = authorization.encode(errors="replace").partition(b" ")
        known = any(hmac.compare_digest(offered.strip(), token) for token in self.current())
        return known and scheme.lower() == b"bearer"


def _read_all(folder: Path) -> list[bytes]:
    tokens = []
    for file in folder.glob("*"):
        with suppress(PodshedError):  # the kubelet's own folders, or a key that has just been removed
            tokens.append(read_token(file))
    return [token for token in tokens if len(token) >= MIN_TOKEN_BYTES]
