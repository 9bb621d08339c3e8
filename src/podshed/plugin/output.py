"""Plain lines and JSON. Anything in them may have been written by another user."""

import json
import sys

import msgspec

from podshed.errors import printable


def say(line: str) -> None:
    print(_encodable(printable(line), sys.stdout.encoding), flush=True)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def print_json(document: object, *, one_line: bool = False) -> None:
    """In ASCII, because JSON itself lets some control characters through that a terminal obeys."""
    print(json.dumps(msgspec.to_builtins(document), indent=None if one_line else 2), flush=True)


def _encodable(text: str, encoding: str) -> str:
    return text.encode(encoding, "backslashreplace").decode(encoding)
