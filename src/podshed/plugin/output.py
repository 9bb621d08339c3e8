"""Plain lines and JSON. Anything in them may have been written by another user."""

import json
import sys

import msgspec

from podshed.errors import printable


def say(line: str) -> None:
    print(encodable(line), flush=True)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def print_json(document: object, *, one_line: bool = False) -> None:
    """In ASCII, because JSON itself lets some control characters through that a terminal obeys."""
    text = json.dumps(msgspec.to_builtins(document))  # with an indent, it is many times slower
    print(text if one_line else msgspec.json.format(text, indent=2), flush=True)


def encodable(text: str) -> str:
    """As standard output can safely show it."""
    return printable(text).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)
