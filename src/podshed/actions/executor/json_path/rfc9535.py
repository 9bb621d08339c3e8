"""How release 0.1 read a path. It stays for the templates that kubectl refuses and that release didn't."""

import json
import re
from typing import Any, TypeAlias

import jsonpath

from podshed.actions.executor.conditions import as_text

Parts: TypeAlias = list[str | jsonpath.JSONPath | jsonpath.CompoundJSONPath]

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_EXPRESSION = re.compile(rf"""\{{((?:{_QUOTED}|[^{{}}"'])*)\}}""")
_QUOTED_OR_FIELD = re.compile(
    rf"(?P<skip>{_QUOTED}|\b[0-9]+\.[0-9]+)|(?P<dots>\.\.?)(?P<name>(?:[\w/-]|\\\.)+)"
)


def parse(template: str) -> Parts | None:
    pieces = _EXPRESSION.split(template)
    if len(pieces) == 1 or any("{" in text for text in pieces[::2]):
        return None
    try:
        return [_expression(piece.strip()) if index % 2 else piece for index, piece in enumerate(pieces)]
    except (ValueError, jsonpath.JSONPathError):
        return None


def evaluate(parts: Parts, found: dict[str, Any]) -> str:
    return "".join(
        part if isinstance(part, str) else " ".join(map(as_text, part.findall(found))) for part in parts
    )


def _expression(text: str) -> str | jsonpath.JSONPath | jsonpath.CompoundJSONPath:
    if text.startswith('"'):
        return str(json.loads(text))
    if not text.startswith((".", "$", "[")):
        raise ValueError
    path = "$" if text == "." else "$" + _QUOTED_OR_FIELD.sub(_in_brackets, text.removeprefix("$"))
    return jsonpath.JSONPathEnvironment(strict=True).compile(path)


def _in_brackets(found: re.Match[str]) -> str:
    """RFC 9535 has no escaped dots, and no dashes or slashes in a bare name."""
    if found["skip"]:
        return found[0].replace("\\.", ".")
    name = found["name"].replace("\\.", ".")
    return f"{'..' if found['dots'] == '..' else ''}['{name}']"
