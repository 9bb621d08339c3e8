"""Builds nodes from libyaml's events, which come before any guess at a scalar's type."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml import events

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.yamltext.nodes import Block, DoubleQuoted, Map, Node, Plain, Scalar, SingleQuoted, is_null

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 200
MAX_ALIASED_BYTES = 16 * 2**20
_MAX_REREAD_BYTES = 16 * 2**20

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STYLES = {"": Plain, None: Plain, "'": SingleQuoted, '"': DoubleQuoted, "|": Block, ">": Block}
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_COMMENT = re.compile(r":?[ \t]+(#.*)")
_TABBED_BLANK = re.compile(r" *\t[ \t]*(#.*)?")

Warn = Callable[[str], None]


class _Unreadable(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line = line
        self.problem = problem


def read_documents(data: bytes | str, name: str, on_duplicate: Warn | None = None) -> list[Node]:
    """The documents that aren't empty, with aliases and `<<` expanded.

    A key that is given twice is an error; with `on_duplicate`, the last one counts, as in Kubernetes.
    """
    return _read(_decode(data, name), name, on_duplicate, numbered=False)


def read_settings(data: bytes | str, name: str) -> Node:
    """The only document of a file that people write. Its scalars know their lines."""
    documents = _read(_decode(data, name), name, None, numbered=True)
    if len(documents) > 1:
        raise PodshedError(f"{name} holds {len(documents)} YAML documents; it must hold one.")
    return documents[0] if documents else Plain("")


def _decode(data: bytes | str, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise PodshedError(f"{name} is larger than {MAX_BYTES >> 20} MiB.")
    if isinstance(data, bytes):
        try:
            data = text_of(data, "strict")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise PodshedError(f"{name}:{line}: this is not UTF-8. Save the file as UTF-8.") from None
    # Helm joins files, so a byte order mark can start any line.
    return data.replace("\n\ufeff", "\n")


def _read(text: str, name: str, on_duplicate: Warn | None, *, numbered: bool) -> list[Node]:
    if not numbered and text.lstrip().startswith("{") and (document := _from_json(text)) is not None:
        return [document]
    for _ in range(1 + _MAX_REREAD_BYTES // max(len(text), 1024)):
        builder = _Builder(text, numbered=numbered)
        try:
            documents = builder.build()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            problem = ", ".join(filter(None, [error.context, error.problem]))
            lines = [*_LINE_BREAK.split(text), ""]
            if not _TABBED_BLANK.fullmatch(lines[line]):
                if lines[line].lstrip(" ").startswith("\t"):
                    problem = "this line is indented with a tab; YAML needs spaces"
                elif any("\xa0" in each for each in lines[max(line - 1, 0) : line + 1]):
                    problem += "; there is a no-break space on this line or the one before"
                break
            # YAML allows a tab before a comment and on an empty line, but libyaml doesn't.
            lines[line] = lines[line].lstrip(" \t")
            text = "\n".join(lines[:-1])
        except (yaml.YAMLError, UnicodeError):
            found = re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text)
            line, problem = text.count("\n", 0, found.start() if found else 0), "YAML allows no control codes"
            break
        except _Unreadable as error:
            line, problem = error.line, error.problem
            break
        else:
            for line, key in builder.duplicates:
                message = f"{name}:{line + 1}: the key {key!r} is given twice"
                if on_duplicate is None:
                    raise PodshedError(f"{message}.")
                on_duplicate(f"{message}; the last one counts")
            return documents
    raise PodshedError(f"{name}:{line + 1}: {problem}.")


def _from_json(text: str) -> Node | None:
    """libyaml reads nearly all JSON, but not the surrogate pairs that encoders write for emoji."""

    def convert(value: Any, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise ValueError
        if isinstance(value, str):
            value.encode()
            return value
        if isinstance(value, list):
            return [convert(item, depth + 1) for item in value]
        if isinstance(value, tuple):
            pairs = {str(convert(key, depth)): convert(item, depth + 1) for key, item in value}
            if len(pairs) < len(value):
                raise ValueError
            return pairs
        return Plain(json.dumps(value))

    try:
        parsed = json.loads(
            text, parse_int=Plain, parse_float=Plain, parse_constant=Plain, object_pairs_hook=tuple
        )
        return convert(parsed, 0)
    except (ValueError, RecursionError):
        return None  # Either it is YAML, or the YAML reader will say what is wrong, and where.


class _Builder:
    def __init__(self, text: str, *, numbered: bool) -> None:
        self.duplicates: list[tuple[int, str]] = []
        self._next: Callable[[], Any] = lambda: None
        self._text = text
        self._numbered = numbered
        lines = _LINE_BREAK.split(text) if "#" in text else []
        self._commented = {number: line for number, line in enumerate(lines) if "#" in line}
        self._anchors: dict[str, Node] = {}
        self._aliased_bytes = 0
        self._flow_comment = ""

    def build(self) -> list[Node]:
        self._next = _Loader(self._text).get_event
        documents = []
        while (event := self._next()) is not None:
            if type(event) is events.DocumentStartEvent:
                self._anchors.clear()
                documents.append(self._node(self._next(), 0))
        return [document for document in documents if not is_null(document)]

    def _node(self, event: Any, depth: int) -> Node:
        kind = type(event)
        node: Node
        if kind is events.ScalarEvent:
            node = scalar = _STYLES[event.style](event.value)
            if event.tag is not None:
                scalar.tag = event.tag
            if self._numbered:
                scalar.line = event.start_mark.line + 1
            if event.end_mark.line in self._commented:
                scalar.comment = self._comment_after(event)
        elif kind is events.AliasEvent:
            if event.anchor not in self._anchors:
                raise _Unreadable(event.start_mark.line, f"*{event.anchor} refers to no anchor before it")
            return self._copy(self._anchors[event.anchor], depth, event.start_mark.line)
        elif depth > MAX_DEPTH:
            raise _Unreadable(event.start_mark.line, f"this is nested more than {MAX_DEPTH} deep")
        elif kind is events.MappingStartEvent:
            node = self._mapping(depth + 1)
        else:
            node = []
            while type(item := self._next()) is not events.SequenceEndEvent:
                node.append(self._node(item, depth + 1))
            self._flow_comment = self._comment_after(item) if event.flow_style else ""
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _mapping(self, depth: int) -> Map:
        mapping: Map = {}
        inherited: Map = {}
        while type(event := self._next()) is not events.MappingEndEvent:
            key = self._node(event, depth)
            if not isinstance(key, Scalar):
                raise _Unreadable(event.start_mark.line, "a key must be text, not a list or a map")
            value = self._node(self._next(), depth)
            if key == "<<" and type(key) is Plain:
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _Unreadable(event.start_mark.line, "`<<` needs a map, or a list of maps")
                    inherited.update(source)
                continue
            if key in mapping:
                self.duplicates.append((event.start_mark.line, str(key)))
            if self._flow_comment and type(value) is list:
                key.comment, self._flow_comment = self._flow_comment, ""
            mapping[key] = value
        self._flow_comment = ""
        return {**inherited, **mapping} if inherited else mapping

    def _comment_after(self, event: Any) -> str:
        found = _COMMENT.match(self._commented.get(event.end_mark.line, ""), event.end_mark.column)
        return found[1] if found and event.end_mark.column else ""

    def _copy(self, node: Node, depth: int, line: int) -> Node:
        self._aliased_bytes += 16 + (len(node) if isinstance(node, str) else 0)
        if self._aliased_bytes > MAX_ALIASED_BYTES:
            raise _Unreadable(line, f"aliases expand to more than {MAX_ALIASED_BYTES >> 20} MiB")
        if isinstance(node, str):
            return node
        if depth > MAX_DEPTH:
            raise _Unreadable(line, f"this is nested more than {MAX_DEPTH} deep")
        if isinstance(node, list):
            return [self._copy(item, depth + 1, line) for item in node]
        self._aliased_bytes += sum(map(len, node))
        return {key: self._copy(value, depth + 1, line) for key, value in node.items()}
