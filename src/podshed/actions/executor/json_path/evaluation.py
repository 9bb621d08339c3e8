"""Applies a template to an object, and prints the results as Go does."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from podshed.actions.executor.json_path import parser
from podshed.actions.executor.json_path.parser import Path, Range, Step, Template

MAX_VALUES = 2_000_000

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a decimal number",
    bool: "true or false",
    dict: "a map",
    list: "a list",
}
_TEXT_OR_FLOAT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[0-9]+[.e][-+.e0-9]+')
_GO_ESCAPES = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&\u2028\u2029"}


class Misfit(Exception):
    """The object doesn't have the shape that the template expects. The message quotes no value."""


class TooMuchWork(Exception):
    pass


def evaluate(template: Template, found: Any) -> Iterator[str]:
    """In pieces, so that the caller can stop at its limit."""
    return _Evaluation().template(template, found)


class _Evaluation:
    def __init__(self) -> None:
        self._left = MAX_VALUES

    def template(self, template: Template, current: Any) -> Iterator[str]:
        for part in template:
            if isinstance(part, Range):
                for each in self._path(part.path, [current]):
                    yield from self.template(part.body, each)
            else:
                # kubectl prints nothing for a lone dot. Release 0.1 gave the object, as people expect.
                values = [current] if part == (parser.Field(""),) else self._path(part, [current])
                yield from (" " * bool(number) + _printed(each) for number, each in enumerate(values))

    def _path(self, path: Path, values: list[Any]) -> list[Any]:
        self._spend(1)
        for step in path:
            following = []
            for each in self._step(step, values):
                following.append(each)
                self._spend(1)
            self._spend(len(values) + 1)
            values = following
        return values

    def _spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise TooMuchWork

    def _step(self, step: Step, values: list[Any]) -> Iterator[Any]:
        match step:
            case parser.Literal(value):
                yield from [value] * (1 if isinstance(value, str) else len(values))
            case parser.Field(name):
                yield from (each[name] for each in values if isinstance(each, dict) and name in each)
            case parser.Key(text, path):
                # kubectl finds no key with a dot in it this way. Release 0.1 did.
                yield from self._path(path, values) or self._step(parser.Field(text), values)
            case parser.Wildcard():
                yield from (child for each in values for child in _children(each))
            case parser.Descent():
                yield from _with_descendants(values)
            case parser.Slice():
                yield from _sliced(step, values)
            case parser.Union(paths):
                yield from (each for path in paths for each in self._path(path, values))
            case parser.Filter():
                for each in values:
                    yield from (item for item in _as_list(each) if self._passes(step, item))

    def _passes(self, test: parser.Filter, item: Any) -> bool:
        if not test.operator:
            return self._exists(test.left, item)
        sides = []
        for path in (test.left, test.right):
            if not (values := self._path(path, [item])):
                return False
            if len(values) > 1:
                raise Misfit("a filter can compare only one value at a time")
            sides += values
        return _compared(sides[0], test.operator, sides[1])

    def _exists(self, path: Path, item: Any) -> bool:
        try:
            return bool(self._path(path, [item]))
        except Misfit:
            return True  # kubectl overlooks the error, and takes what the path had reached for a result.


def _children(value: Any) -> list[Any]:
    """Go gives a map's values in any order, and a text's bytes."""
    if isinstance(value, dict):
        return [value[key] for key in sorted(value)]
    return list(value.encode()) if isinstance(value, str) else value if isinstance(value, list) else []


def _with_descendants(values: list[Any]) -> Iterator[Any]:
    """Only those that have children of their own."""
    waiting = values[::-1]
    while waiting:
        if (value := waiting.pop()) and isinstance(value, str | list | dict):
            yield value
            waiting += [] if isinstance(value, str) else _children(value)[::-1]


def _sliced(step: parser.Slice, values: list[Any]) -> Iterator[Any]:
    for items in (_as_list(each) for each in values if each is not None):
        start = step.start + len(items) * (step.start < 0)
        end = len(items) if step.end is None else step.end
        end += len(items) * (end < 0 or (end == 0 and step.is_index))
        if start == end:
            return  # As in kubectl, an empty slice also drops the lists after this one.
        if not 0 <= start < end <= len(items):
            raise Misfit(f"an index is out of bounds: the list's length is {len(items)}")
        if step.step <= 0:
            raise Misfit("a slice's step must be above 0")
        yield from items[start : end : step.step]


def _as_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise Misfit(f"an index or a filter needs a list, but meets {_kind(value)}")
    return value


def _compared(left: Any, how: str, right: Any) -> bool:
    kinds = (str, int, float, bool) if how in ("==", "!=") else (str, int, float)
    if type(left) is not type(right) or type(left) not in kinds:
        raise Misfit(f"a filter can't compare {_kind(left)} with {_kind(right)} by {how}")
    return bool(_OPERATORS[how](left, right))


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), "null")


def _printed(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _number(repr(value), plain=range(-4, 6), exponent="+03")
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, sort_keys=True)
    return _TEXT_OR_FLOAT.sub(_as_in_gos_json, text)


def _as_in_gos_json(found: re.Match[str]) -> str:
    if found[0].startswith('"'):
        return found[0].translate(_GO_ESCAPES)
    return _number(found[0], plain=range(-6, 21), exponent="+")


def _number(text: str, *, plain: range, exponent: str) -> str:
    shortest = Decimal(text).normalize()
    power = shortest.adjusted()
    return f"{shortest:f}" if power in plain else f"{shortest.scaleb(-power):f}e{power:{exponent}}"
