"""Reading YAML and JSON as kubectl does.

PyYAML's own loader would turn dates and `1:30` into other things, trip over `=`, keep numbers as keys, and
let aliases and nesting grow without bound. So values are built straight from the parser's events.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from podshed.errors import PodshedError

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_ALIASED_BYTES = 3 * 1024 * 1024

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_UNTAGGED = (None, "tag:yaml.org,2002:int", "tag:yaml.org,2002:float", "tag:yaml.org,2002:bool")


class _Refusal(Exception):
    def __init__(self, problem: str, event: Any) -> None:
        self.problem, self.problem_mark = problem, event.start_mark


def read_documents(data: bytes, name: str) -> list[Any]:
    """Empty documents are left out. Errors never quote the text, which may hold a Secret."""
    if len(data) > MAX_BYTES:
        raise PodshedError(f"{name} is larger than {MAX_BYTES // 1024 // 1024} MiB")
    with suppress(ValueError, RecursionError):
        # YAML's parser refuses the surrogate pairs that JSON uses for emoji.
        data = json.dumps(json.loads(data), ensure_ascii=False).encode() if b"\\ud" in data.lower() else data
    try:
        return _Builder(yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))).documents()
    except (yaml.YAMLError, _Refusal) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it is not text in UTF-8 or UTF-16"
        if mark and b"".join(data.splitlines()[mark.line : mark.line + 1]).lstrip(b" ").startswith(b"\t"):
            cause = "it is indented with a tab, and YAML needs spaces"
        raise PodshedError(f"{name} is not valid YAML{place}: {cause}") from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, str] = {}
        self._aliased_bytes = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self._value(next(self._events), 0) for _ in starts]
        return [document for document in documents if document is not None]

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise _Refusal(f"it is nested more than {MAX_DEPTH} deep", event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _Refusal("an alias has no anchor. Put text that starts with * in quotes", event)
            return json.loads(self._spend(self._anchors[event.anchor], event))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _plain(event.value) if not event.style and event.tag in _UNTAGGED else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = self._spend(json.dumps(value), event)
        return value

    def _spend(self, text: str, event: Any) -> str:
        self._aliased_bytes += len(text)
        if self._aliased_bytes > MAX_ALIASED_BYTES:
            raise _Refusal("its aliases expand to more than an API server accepts", event)
        return text

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if isinstance(key, dict | list):
                raise _Refusal("a key is a map or a list. Is a {{template}} left unfilled?", event)
            if key == "<<" and not getattr(event, "style", None):
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _Refusal("<< can only merge maps", event)
                    merged |= source
                continue
            key = key if isinstance(key, str) else json.dumps(key)
            if key in own:
                raise _Refusal(f"the key {key} appears twice. Is a --- missing?", event)
            own[key] = value
        return merged | own

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event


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
