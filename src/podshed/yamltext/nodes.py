"""YAML as dicts, lists and text.

No scalar is ever given a type: whether `on`, `0755` or `1e3` is a string depends on who reads it, so each
stays the text that it was, and remembers how it was quoted. A bare `str` is a string in any style.
"""

from __future__ import annotations

from typing import TypeAlias

Node: TypeAlias = "str | list[Node] | dict[str, Node]"
Map: TypeAlias = "dict[str, Node]"

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class Scalar(str):
    tag: str | None = None
    line = 0
    # kpt's setters are comments, so the one at the end of a line has to reach the functions.
    comment = ""


class Plain(Scalar):
    """Unquoted: a string, number, boolean or null."""


class SingleQuoted(Scalar):
    pass


class DoubleQuoted(Scalar):
    pass


class Block(Scalar):
    """Written after `|` or `>`."""


class CommentedList(list[Node]):
    """An entry of a list has no key that could hold its comment."""

    comment = ""


class CommentedMap(dict[str, Node]):
    comment = ""


def is_null(node: Node | None) -> bool:
    return node is None or (type(node) is Plain and node in _NULLS and node.tag is None)


def at(node: Node | None, *keys: str) -> Node | None:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def text_at(node: Node | None, *keys: str) -> str:
    found = at(node, *keys)
    return str(found) if isinstance(found, str) and not is_null(found) else ""


def map_at(node: Node | None, *keys: str) -> Map:
    found = at(node, *keys)
    return found if isinstance(found, dict) else {}


def list_at(node: Node | None, *keys: str) -> list[Node]:
    found = at(node, *keys)
    return found if isinstance(found, list) else []
