"""YAML and JSON as the typed values that kubectl would read."""

import json
import re
from typing import Any

from podshed.yamltext.nodes import Node, Plain
from podshed.yamltext.reader import Warn, read_documents

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_UNTAGGED = (None, "tag:yaml.org,2002:int", "tag:yaml.org,2002:float", "tag:yaml.org,2002:bool")


def read_values(data: bytes, name: str, on_duplicate: Warn | None = None) -> list[Any]:
    """One for each document that isn't empty."""
    return [_value(document) for document in read_documents(data, name, on_duplicate)]


def _value(node: Node) -> Any:
    if isinstance(node, dict):
        return {_key(key): _value(item) for key, item in node.items()}
    if isinstance(node, list):
        return [_value(item) for item in node]
    return _plain(str(node)) if isinstance(node, Plain) and node.tag in _UNTAGGED else str(node)


def _key(node: str) -> str:
    key = _value(node)
    return key if isinstance(key, str) else json.dumps(key)


def _plain(text: str) -> Any:
    """The type of a scalar without quotes, by the rules of Go's YAML 1.1 library."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        is_octal = re.fullmatch(r"[-+]?0[0-7]+", digits)
        return int(digits, 8 if is_octal else 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    return text
