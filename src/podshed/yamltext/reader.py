"""Builds nodes from libyaml's events, which come before any guess at a scalar's type."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import yaml
from yaml import events

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.yamltext import limits
from podshed.yamltext.comments import comment_of, with_comment
from podshed.yamltext.limits import MAX_ALIASED_BYTES, MAX_DEPTH
from podshed.yamltext.nodes import Block, DoubleQuoted, Map, Node, Plain, Scalar, SingleQuoted, is_null

MAX_BYTES = limits.MAX_BYTES
_MAX_REREAD_BYTES = 16 * 2**20

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STYLES = {"": Plain, None: Plain, "'": SingleQuoted, '"': DoubleQuoted, "|": Block, ">": Block}
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_PROPERTY = r"[&!][^ \t]*+"
_COMMENT = re.compile(r"(?:[ \t]*+,)?[ \t]++(#.*)")
_KEY_COMMENT = re.compile(rf"[ \t]*+:(?:[ \t]++(?:{_PROPERTY}|[\[{{]))*[ \t]++(#.*)")
_HEADER_COMMENT = re.compile(rf"(?:{_PROPERTY}[ \t]++)*[|>][-+0-9]*+[ \t]++(#.*)")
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
    allowance = limits.current_allowance()
    reread = 0
    while reread <= _MAX_REREAD_BYTES:
        builder = _Builder(text, allowance.left, numbered=numbered)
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
            reread += max(len(text), 1024) + allowance.left - builder.allowance
        except (yaml.YAMLError, UnicodeError):
            found = re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text)
            line, problem = text.count("\n", 0, found.start() if found else 0), "YAML allows no control codes"
            break
        except _Unreadable as error:
            line, problem = error.line, error.problem
            break
        else:
            allowance.left = builder.allowance
            for line, key in builder.duplicates:
                message = f"{name}:{line + 1}: the key {key!r} is given twice"
                if on_duplicate is None:
                    raise PodshedError(f"{message}.")
                on_duplicate(f"{message}; the last one counts")
            return documents
    raise PodshedError(f"{name}:{line + 1}: {problem}.")


def _from_json(text: str) -> Node | None:
    """libyaml reads nearly all JSON, but not the surrogate pairs that encoders write for emoji."""
    indentation = 0

    def convert(value: Any, depth: int) -> Node:
        nonlocal indentation
        indentation += depth
        if depth > MAX_DEPTH or indentation > MAX_BYTES:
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
        return plain(json.dumps(value))

    plain = cache(Plain)
    try:
        parsed = json.loads(
            text, parse_int=plain, parse_float=plain, parse_constant=plain, object_pairs_hook=tuple
        )
        return convert(parsed, 0)
    except (ValueError, RecursionError):
        return None  # Either it is YAML, or the YAML reader will say what is wrong, and where.


class _Builder:
    def __init__(self, text: str, allowance: int, *, numbered: bool) -> None:
        self.duplicates: list[tuple[int, str]] = []
        self.allowance = allowance
        self._next: Callable[[], Any] = lambda: None
        self._text = text
        self._numbered = numbered
        lines = _LINE_BREAK.split(text) if "#" in text else []
        self._commented = {number: line for number, line in enumerate(lines) if "#" in line}
        self._anchors: dict[str, Node] = {}
        self._indentation = 0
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
                self._spend(len(event.tag), event.start_mark.line)  # %TAG makes aliases of tags.
            if self._numbered:
                scalar.line = event.start_mark.line + 1
            if event.end_mark.line in self._commented or type(scalar) is Block:
                scalar.comment = self._scalar_comment(event)
        elif kind is events.AliasEvent:
            if event.anchor not in self._anchors:
                raise _Unreadable(event.start_mark.line, f"*{event.anchor} refers to no anchor before it")
            return self._copy(self._anchors[event.anchor], depth, event.start_mark.line)
        elif depth > MAX_DEPTH:
            raise _Unreadable(event.start_mark.line, f"this is nested more than {MAX_DEPTH} deep")
        elif kind is events.MappingStartEvent:
            node = self._mapping(depth + 1, flow=event.flow_style)
        else:
            node = self._sequence(depth + 1, flow=event.flow_style)
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _sequence(self, depth: int, *, flow: bool) -> list[Node]:
        sequence = []
        while type(event := self._next()) is not events.SequenceEndEvent:
            item = self._node(event, depth)
            if flow:
                self._indent(depth, event)
            if self._flow_comment:
                item, self._flow_comment = with_comment(item, self._flow_comment), ""
            sequence.append(item)
        if flow:
            self._flow_comment = self._comment_at(event.end_mark, _COMMENT)
        return sequence

    def _mapping(self, depth: int, *, flow: bool) -> Map:
        mapping: Map = {}
        inherited: Map = {}
        while type(event := self._next()) is not events.MappingEndEvent:
            key = self._node(event, depth)
            if not isinstance(key, Scalar):
                raise _Unreadable(event.start_mark.line, "a key must be text, not a list or a map")
            value = self._node(self._next(), depth)
            if flow:
                self._indent(depth, event)
            if self._flow_comment or event.end_mark.line in self._commented:
                comment = self._flow_comment or self._comment_at(event.end_mark, _KEY_COMMENT)
                key, self._flow_comment = with_comment(key, comment) if comment else key, ""
            if key == "<<" and type(key) is Plain:
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _Unreadable(event.start_mark.line, "`<<` needs a map, or a list of maps")
                    inherited.update(source)
                continue
            if key in mapping:
                self.duplicates.append((event.start_mark.line, str(key)))
            mapping[key] = value
        if flow:
            self._flow_comment = self._comment_at(event.end_mark, _COMMENT)
        return {**inherited, **mapping} if inherited else mapping

    def _scalar_comment(self, event: Any) -> str:
        if event.style in ("|", ">"):
            return self._comment_at(event.start_mark, _HEADER_COMMENT)
        end = event.end_mark
        return self._comment_at(end, _COMMENT) if end.column else ""

    def _comment_at(self, mark: Any, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._commented.get(mark.line, ""), mark.column)
        return found[1] if found else ""

    def _indent(self, depth: int, event: Any) -> None:
        """Each entry in [] or {} is written on a line of its own, so a small file can make a huge one."""
        self._indentation += 2 * depth
        if self._indentation > MAX_BYTES:
            problem = f"once indented, this is larger than the limit of {MAX_BYTES >> 20} MiB"
            raise _Unreadable(event.start_mark.line, problem)

    def _spend(self, size: int, line: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            limit = f"{MAX_ALIASED_BYTES >> 20} MiB, the limit for all files together"
            raise _Unreadable(line, f"aliases expand to more than {limit}. Use fewer, or nest them less")

    def _copy(self, node: Node, depth: int, line: int) -> Node:
        """Pays for the text, its indentation and the memory of each node."""
        if isinstance(node, str):
            self._spend(16 + _length(node) + 2 * depth * (1 + node.count("\n")), line)
            return node
        if depth > MAX_DEPTH:
            raise _Unreadable(line, f"this is nested more than {MAX_DEPTH} deep")
        comment = comment_of(node)
        self._spend(64 + 2 * depth + len(comment), line)
        copy: Node
        if isinstance(node, dict):
            self._spend(sum(map(_length, node)), line)
            copy = {key: self._copy(value, depth + 1, line) for key, value in node.items()}
        else:
            copy = [self._copy(item, depth + 1, line) for item in node]
        return with_comment(copy, comment) if comment else copy


def _length(text: str) -> int:
    return len(text) + (len(text.comment) + len(text.tag or "") if isinstance(text, Scalar) else 0)
