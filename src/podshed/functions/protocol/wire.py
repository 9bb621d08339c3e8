"""The conversation on the broker's socket. Each message is a line of JSON; bytes follow some of them.

    caller: {version, verb: run, project, timeout, calls: [call]}
    broker: {ready: true}                 the call is allowed, and a pod is waiting for it
    caller: {sizes: [...]}, then stdin and an archive of each bind mount
    broker: {code, sizes: [...]}, then stdout, stderr and an archive of each writable mount

The broker may say {error} in place of any message. Callers read and write their own files, so a broker in
another container needs no view of them, and holds no more than a buffer of anyone's data.
"""

from __future__ import annotations

import json
from typing import Any

VERSION = 1
# Said only by a call with a cache, so that an older broker refuses that call in plain words, and no other.
VERSION_WITH_CACHES = 2
MAX_MESSAGE_BYTES = 4 * 2**20


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def spell(text: str) -> str:
    """One character for each byte: arguments and variables need not be UTF-8, but JSON must be."""
    return text.encode("utf-8", "surrogateescape").decode("latin-1")


def unspell(spelled: str) -> str:
    return spelled.encode("latin-1").decode("utf-8", "surrogateescape")
