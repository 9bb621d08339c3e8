"""Writes nodes as block YAML, and never folds a line.

libyaml's emitter won't do: it drops comments, and it quotes some unquoted scalars, such as `12:30` in a
flow map, which changes their type.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from podshed.errors import PodshedError
from podshed.yamltext.limits import MAX_BYTES
from podshed.yamltext.nodes import Block, Map, Node, Plain, Scalar, SingleQuoted

_STANDARD_TAG = "tag:yaml.org,2002:"
_UNSTYLED = (str, Scalar)
_MAX_SIMPLE_KEY = 250  # libyaml looks 1,024 bytes ahead for the colon.
_ESCAPED = "\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_ESCAPED}]")
_NOT_FOR_ONE_LINE = re.compile(f"[\0-\x08\n-\x1f{_ESCAPED}]")
_NOT_FOR_BLOCK = re.compile(f"[\0-\x08\x0b-\x1f{_ESCAPED}]")
# Legal without quotes inside [] or {}, or over several lines, but not here. Each can only be a string.
_NOT_FOR_PLAIN = re.compile(r"[-?:](?:[ \t]|$)|---|\.\.\.")
_CLEARLY_TEXT = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z][A-Za-z0-9_./-]*")


def write_documents(documents: Iterable[Map], *, comments: bool = False) -> bytes:
    """Refuses to write more than MAX_BYTES."""
    writer = _Writer(comments)
    for document in documents:
        writer.document(document)
    if sum(map(len, writer.parts)) > MAX_BYTES or len(data := "".join(writer.parts).encode()) > MAX_BYTES:
        limit = f"the limit of {MAX_BYTES >> 20} MiB"
        raise PodshedError(f"the manifests are larger than {limit}. Split them among several apps.")
    return data


class _Writer:
    def __init__(self, comments: bool) -> None:
        self._comments = comments
        # Lines share their indentation, so the size is known before it takes up memory.
        self.parts: list[str] = []

    def document(self, document: Map) -> None:
        if self.parts:
            self.parts.append("---\n")
        if not document:
            self.parts.append("{}\n")
        self._mapping(document, "", "")

    def _mapping(self, mapping: Map, lead: str, indent: str) -> None:
        """`lead` starts the first line, and `indent` the others."""
        parts, inner = self.parts, indent + "  "
        for key, value in mapping.items():
            head = _one_line(key) or "null"
            parts.append(lead)
            lead = indent
            if len(head) >= _MAX_SIMPLE_KEY:
                parts += (f"? {head}\n", indent)
                head = ""
            comment = self._comment(value, key) if self._comments else ""
            if isinstance(value, str):
                self._scalar(f"{head}:", value, inner, comment)
            elif not value:
                parts.append(f"{head}: {value}{comment}\n")
            else:
                parts.append(f"{head}:{comment}\n")
                if isinstance(value, dict):
                    self._mapping(value, inner, inner)
                else:
                    self._sequence(value, indent, indent)

    def _sequence(self, sequence: list[Node], lead: str, indent: str) -> None:
        parts, inner = self.parts, indent + "  "
        for item in sequence:
            parts.append(lead)
            lead = indent
            comment = self._comment(item, "") if self._comments else ""
            if isinstance(item, str):
                self._scalar("-", item, inner, comment)
            elif not item:
                parts.append(f"- {item}{comment}\n")
            else:
                parts.append(f"-{comment}\n" if comment else "- ")
                if isinstance(item, dict):
                    self._mapping(item, inner if comment else "", inner)
                else:
                    self._sequence(item, inner if comment else "", inner)

    def _scalar(self, head: str, value: str, indent: str, comment: str) -> None:
        wants_block = type(value) is Block or (type(value) in _UNSTYLED and "\n" in value)
        if wants_block and value.strip() and not _NOT_FOR_BLOCK.search(value):
            self.parts.append(f"{head} {_tag(value)}{_block_header(value)}{comment}\n")
            for line in value.removesuffix("\n").split("\n"):
                self.parts += (indent if line else "", line, "\n")
        else:
            text = _one_line(value)
            self.parts.append(f"{head} {text}{comment}\n" if text else f"{head}{comment}\n")

    @staticmethod
    def _comment(value: Node, key: str) -> str:
        comment = getattr(value, "comment", "") or getattr(key, "comment", "")
        return f" {comment}" if comment else ""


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
    elif type(scalar) in _UNSTYLED and _CLEARLY_TEXT.fullmatch(scalar):
        return scalar
    quoted = json.dumps(scalar, ensure_ascii=False)
    return _tag(scalar) + _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def _fits_a_line(scalar: str) -> bool:
    return scalar.isprintable() or not _NOT_FOR_ONE_LINE.search(scalar)


def _block_header(text: str) -> str:
    width = "2" if text[0] in " \t\n" else ""
    chomping = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    return f"|{width}{chomping}"
