"""Values taken from the final object. Each library is imported only if an output needs it."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from podshed.actions.executor.conditions import as_text
from podshed.actions.results import MAX_OUTPUT_BYTES
from podshed.actions.spec import Output
from podshed.errors import PodshedError
from podshed.inputs.programs import ask

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

JQ_SECONDS = 30

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_EXPRESSION = re.compile(rf"""\{{((?:{_QUOTED}|[^{{}}"'])*)\}}""")
_QUOTED_OR_FIELD = re.compile(
    rf"(?P<skip>{_QUOTED}|\b[0-9]+\.[0-9]+)|(?P<dots>\.\.?)(?P<name>(?:[\w/-]|\\\.)+)"
)


@dataclass(frozen=True)
class JsonPathOutput:
    name: str
    parts: "tuple[str | JSONPath | CompoundJSONPath, ...]"

    async def read(self, found: dict[str, Any]) -> str:
        return "".join(
            part if isinstance(part, str) else " ".join(map(as_text, part.findall(found)))
            for part in self.parts
        )


@dataclass(frozen=True)
class JqOutput:
    name: str
    program: str

    async def read(self, found: dict[str, Any]) -> str:
        # libjq can't be interrupted, so a filter that never ends is stopped by killing a process.
        command = (sys.executable, "-P", "-m", "podshed.actions.executor.jq_filter", str(MAX_OUTPUT_BYTES))
        name, stdin = f"the jqFilter of output {self.name}", msgspec.json.encode([self.program, found])
        code, text, problem = await ask(command, name, stdin=stdin, seconds=JQ_SECONDS)
        if code:
            # jq quotes the value that it tripped over.
            cause = "" if found.get("kind") == "Secret" else problem.decode(errors="replace").strip()
            raise PodshedError(f"{name} failed" + (f": {cause}" if cause else ""))
        return text.decode()


Reader = JsonPathOutput | JqOutput


def parse_outputs(outputs: Sequence[Output]) -> tuple[Reader, ...]:
    readers: dict[str, Reader] = {}
    for output in outputs:
        if output.name in readers:
            raise PodshedError(f"two outputs are named {output.name}")
        if bool(output.json_path) == bool(output.jq_filter):
            raise PodshedError(f"output {output.name} needs exactly one of jsonPath and jqFilter")
        try:
            readers[output.name] = _json_path(output) if output.json_path else _jq_filter(output)
        except ValueError as error:
            field = "jsonPath" if output.json_path else "jqFilter"
            cause = str(error).partition("\n")[0].rstrip(":")
            raise PodshedError(f"can't parse the {field} of output {output.name}: {cause}") from error
    return tuple(readers.values())


async def read_outputs(readers: Sequence[Reader], found: dict[str, Any]) -> dict[str, str]:
    values: dict[str, str] = {}
    for reader in readers:
        values[reader.name] = await reader.read(found)
        if len(msgspec.json.encode(values)) > MAX_OUTPUT_BYTES:
            raise PodshedError(
                f"output {reader.name} is too large: all outputs together may take {MAX_OUTPUT_BYTES} bytes "
                "as JSON. Return the object's name, and read the rest from the object."
            )
    return values


def _jq_filter(output: Output) -> JqOutput:
    import jq

    jq.compile(output.jq_filter)
    return JqOutput(output.name, output.jq_filter)


def _json_path(output: Output) -> JsonPathOutput:
    """kubectl's dialect is text with paths in braces."""
    pieces = _EXPRESSION.split(output.json_path)
    if len(pieces) == 1 or any("{" in text for text in pieces[::2]):
        raise ValueError("put each path in braces, as in {.metadata.name}")
    parts = (_expression(piece.strip()) if index % 2 else piece for index, piece in enumerate(pieces))
    return JsonPathOutput(output.name, tuple(parts))


def _expression(text: str) -> "str | JSONPath | CompoundJSONPath":
    import jsonpath

    if text.startswith('"'):
        return str(json.loads(text))
    if text.startswith("range ") or text == "end":
        raise ValueError("range is not supported. Use a jqFilter.")
    if not text.startswith((".", "$", "[")):
        raise ValueError("a path starts with a dot, as in {.metadata.name}")
    path = "$" if text == "." else "$" + _QUOTED_OR_FIELD.sub(_in_brackets, text.removeprefix("$"))
    try:
        return jsonpath.JSONPathEnvironment(strict=True).compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(str(error)) from error


def _in_brackets(found: re.Match[str]) -> str:
    """RFC 9535 has no escaped dots, and no dashes or slashes in a bare name."""
    if found["skip"]:
        return found[0].replace("\\.", ".")
    name = found["name"].replace("\\.", ".")
    return f"{'..' if found['dots'] == '..' else ''}['{name}']"
