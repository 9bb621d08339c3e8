"""Writes nodes as block YAML, and never folds a line.

libyaml's emitter won't do: it drops comments, and it quotes some unquoted scalars, such as `12:30` in a
flow map, which changes their type.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from podshed.yamltext.nodes import Block, Map, Node, Plain, Scalar, SingleQuoted

_STANDARD_TAG = "tag:yaml.org,2002:"
_MAX_SIMPLE_KEY = 250  # libyaml looks 1,024 bytes ahead for the colon.
_ESCAPED = "\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_ESCAPED}]")
_NOT_FOR_ONE_LINE = re.compile(f"[\0-\x08\n-\x1f{_ESCAPED}]")
_NOT_FOR_BLOCK = re.compile(f"[\0-\x08\x0b-\x1f{_ESCAPED}]")
# Legal without quotes inside [] or {}, or over several lines, but not here. Each can only be a string.
_NOT_FOR_PLAIN = re.compile(r"[-?:](?:[ \t]|$)|---|\.\.\.")
_CLEARLY_TEXT = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][A-Za-z0-9_./-]*")


def write_documents(documents: Iterable[Map], *, comments: bool = False) -> bytes:
    return "---\n".join(_Writer(comments).document(document) for document in documents).encode()


class _Writer:
    def __init__(self, comments: bool) -> None:
        self._comments = comments
        self._parts: list[str] = []

    def document(self, document: Map) -> str:
        self._mapping(document, "", "")
        return "".join(self._parts) or "{}\n"

    def _mapping(self, mapping: Map, lead: str, indent: str) -> None:
        """`lead` starts the first line, and `indent` the others."""
        for key, value in mapping.items():
            name = _one_line(key) or "null"
            head = f"{lead}{name}:" if len(name) < _MAX_SIMPLE_KEY else f"{lead}? {name}\n{indent}:"
            lead = indent
            if isinstance(value, str):
                self._scalar(head, value, indent, key)
            elif not value:
                self._parts.append(f"{head} {value}{self._comment(key)}\n")
            else:
                self._parts.append(f"{head}{self._comment(key)}\n")
                if isinstance(value, dict):
                    self._mapping(value, indent + "  ", indent + "  ")
                else:
                    self._sequence(value, indent, indent)

    def _sequence(self, sequence: list[Node], lead: str, indent: str) -> None:
        for item in sequence:
            if isinstance(item, str):
                self._scalar(f"{lead}-", item, indent, "")
            elif not item:
                self._parts.append(f"{lead}- {item}\n")
            elif isinstance(item, dict):
                self._mapping(item, f"{lead}- ", indent + "  ")
            else:
                self._sequence(item, f"{lead}- ", indent + "  ")
            lead = indent

    def _scalar(self, head: str, value: str, indent: str, key: str) -> None:
        wants_block = type(value) is Block or (type(value) is str and "\n" in value)
        if wants_block and value.strip() and not _NOT_FOR_BLOCK.search(value):
            self._parts.append(f"{head} {_tag(value)}{_block(value, indent + '  ')}")
        else:
            text = _one_line(value)
            comment = (self._comment(value) or self._comment(key)) if self._comments else ""
            self._parts.append(f"{head} {text}{comment}\n" if text else f"{head}{comment}\n")

    def _comment(self, scalar: str) -> str:
        return (
            f" {scalar.comment}" if self._comments and isinstance(scalar, Scalar) and scalar.comment else ""
        )


def _tag(scalar: str) -> str:
    tag = scalar.tag if isinstance(scalar, Scalar) else None
    if tag is None:
        return ""
    short = "!!" + tag.removeprefix(_STANDARD_TAG) if tag.startswith(_STANDARD_TAG) else tag
    return f"{short} " if re.fullmatch(r"!|!!?[A-Za-z0-9]+", short) else f"!<{quote(tag, safe='!:/,')}> "


def _one_line(scalar: str) -> str:
    if type(scalar) is Plain:
        if not _NOT_FOR_PLAIN.match(scalar) and not scalar.endswith(":") and _fits_a_line(scalar):
            return scalar if scalar.tag is None else _tag(scalar) + scalar
    elif type(scalar) is SingleQuoted:
        if _fits_a_line(scalar):
            return _tag(scalar) + "'" + scalar.replace("'", "''") + "'"
    elif type(scalar) is str and _CLEARLY_TEXT.fullmatch(scalar):
        return scalar
    quoted = json.dumps(scalar, ensure_ascii=False)
    return _tag(scalar) + _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def _fits_a_line(scalar: str) -> bool:
    return scalar.isprintable() or not _NOT_FOR_ONE_LINE.search(scalar)


def _block(text: str, indent: str) -> str:
    width = "2" if text[0] in " \t\n" else ""
    chomping = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = text.removesuffix("\n").split("\n")
    return f"|{width}{chomping}\n" + "".join(f"{indent}{line}\n" if line else "\n" for line in lines)
