"""Reads a settings file into Structs. Unlike msgspec's own decoder, it names lines and guesses no types."""

from __future__ import annotations

import difflib
import re
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from podshed.errors import PodshedError
from podshed.yamltext.nodes import Node, Plain, Scalar, is_null

MAX_SETTINGS_BYTES = 2**20

T = TypeVar("T")


class Settings(msgspec.Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    """Base of every section of such a file."""


def decode(data: bytes | str, name: str, into: type[T]) -> T:
    """A Struct's `__post_init__` may raise PodshedError, which is reported with the line."""
    # A policy caught half written must not read as one that allows everything.
    if is_null(node := read_bounded(data, name)):
        raise PodshedError(f"{name} is empty.")
    return convert(node, name, into)


def read_bounded(data: bytes | str, name: str) -> Node:
    from podshed.yamltext.reader import read_settings  # a command with no such file starts faster without

    if len(data) > MAX_SETTINGS_BYTES:
        raise PodshedError(f"{name} is larger than {MAX_SETTINGS_BYTES >> 20} MiB.")
    return read_settings(data, name)


def convert(node: Node, name: str, into: type[T]) -> T:
    return cast("T", _Decoder(name).value(node, inspect.type_info(into), "the top level", 1))


def _line_of(node: Node, otherwise: int) -> int:
    first = node if isinstance(node, str) else next(iter(node), "")
    return first.line if isinstance(first, Scalar) and first.line else otherwise


def _describe(node: Node) -> str:
    if isinstance(node, str):
        return "nothing" if is_null(node) else repr(node[:60])
    return "a list" if isinstance(node, list) else "a map"


class _Decoder:
    def __init__(self, name: str) -> None:
        self._name = name

    def _error(self, line: int, problem: str) -> PodshedError:
        return PodshedError(f"{self._name}:{line}: {problem}")

    def value(self, node: Node, wanted: inspect.Type, label: str, line: int) -> Any:
        line = _line_of(node, line) if isinstance(node, str) else line
        if isinstance(node, Scalar) and node.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(line, f"{label} has the tag {node.tag}, which podshed doesn't read.")
        match wanted:
            case inspect.Metadata():
                return self.value(node, wanted.type, label, line)
            case inspect.AnyType():
                return node
            case inspect.UnionType():
                options = [getattr(option, "type", option) for option in wanted.types]
                maps = [option for option in options if isinstance(option, inspect.DictType)]
                return self.value(
                    node, maps[0] if maps and isinstance(node, dict) else options[0], label, line
                )
            case inspect.StructType() if isinstance(node, dict):
                return self._struct(node, wanted, label, line)
            case inspect.DictType() if isinstance(node, dict):
                return {
                    key: self.value(item, wanted.value_type, f"`{key}`", _line_of(key, line))
                    for key, item in node.items()
                }
            case inspect.ListType() | inspect.VarTupleType() if isinstance(node, list):
                label = f"an entry of {label}"
                items = [self.value(item, wanted.item_type, label, _line_of(item, line)) for item in node]
                return items if isinstance(wanted, inspect.ListType) else tuple(items)
            case inspect.IntType() if type(node) is Plain and re.fullmatch(r"0|[1-9][0-9]{0,17}", node):
                return int(node)
            case inspect.BoolType() if type(node) is Plain and node.lower() in ("true", "false"):
                return node.lower() == "true"
            case inspect.LiteralType() if node in wanted.values:
                return str(node)
            case inspect.StrType() if isinstance(node, str) and not is_null(node) and "\0" not in node:
                return str(node)
        raise self._error(line, f"{label} must be {_expectation(wanted)}, but is {_describe(node)}.")

    def _struct(self, node: dict[str, Node], wanted: inspect.StructType, label: str, line: int) -> Any:
        fields = {field.encode_name: field for field in wanted.fields}
        values = {}
        for key, item in node.items():
            key_line = _line_of(key, line)
            if key not in fields:
                raise self._error(key_line, f"unknown key {key[:60]!r} in {label}. {_advice(key, fields)}")
            values[fields[key].name] = self.value(item, fields[key].type, f"`{key}`", key_line)
        for key, field in fields.items():
            if field.required and key not in node:
                raise self._error(line, f"{label} needs the key `{key}`.")
        try:
            return wanted.cls(**values)
        except PodshedError as error:
            raise self._error(line, str(error)) from None


def _advice(key: str, known: dict[str, inspect.Field]) -> str:
    lowered = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(key[:60].lower(), lowered, n=1, cutoff=0.7)
    return f"Did you mean `{lowered[nearest[0]]}`?" if nearest else f"The keys here are {', '.join(known)}."


def _expectation(wanted: inspect.Type) -> str:
    match wanted:
        case inspect.LiteralType():
            return " or ".join(map(str, wanted.values))
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType():
            return "a whole number"
        case inspect.ListType() | inspect.VarTupleType():
            return "a list"
        case inspect.StrType():
            return "text"
    return "a map"
