"""Values taken from the final object. Each library is imported only if an output needs it."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from podshed.actions.executor.json_path import evaluation, parser
from podshed.actions.executor.objects import is_list, objects_in
from podshed.actions.results import MAX_OUTPUT_BYTES
from podshed.actions.spec import Output
from podshed.errors import PodshedError
from podshed.inputs.programs import ask
from podshed.kube.objects import Json

JQ_SECONDS = 30
MAX_STORED_BYTES = 2**20
"""What a ConfigMap or a Secret holds."""

Warn = Callable[[str], None]


@dataclass(frozen=True)
class JsonPathOutput:
    output: Output
    template: "parser.Template | str"
    """Or why kubectl can't read it."""

    async def read(self, found: Json, limit: int, warn: Warn) -> str:
        name = f"the jsonPath of output {self.output.name}"
        try:
            if isinstance(self.template, str):
                raise evaluation.Misfit(self.template)
            pieces, size = [], 0
            for piece in evaluation.evaluate(self.template, found):
                pieces.append(piece)
                if (size := size + len(piece)) > limit:
                    break
            return "".join(pieces)
        except evaluation.TooMuchWork:
            raise PodshedError(f"{name} visits more than {evaluation.MAX_VALUES:,} values") from None
        except evaluation.Misfit as error:
            from podshed.actions.executor.json_path import rfc9535

            if (parts := rfc9535.parse(self.output.json_path)) is None:
                raise PodshedError(f"{name} failed: {error}") from None
            warn(f"kubectl would refuse {name} ({error}), so it was read by RFC 9535")
            return rfc9535.evaluate(parts, found)


@dataclass(frozen=True)
class JqOutput:
    output: Output

    async def read(self, found: Json, limit: int, warn: Warn) -> str:
        # libjq can't be interrupted, so a filter that never ends is stopped by killing a process.
        command = (sys.executable, "-P", "-m", "podshed.actions.executor.jq_filter", str(limit))
        name = f"the jqFilter of output {self.output.name}"
        stdin = msgspec.json.encode([self.output.jq_filter, found])
        code, text, problem = await ask(command, name, stdin=stdin, seconds=JQ_SECONDS)
        if code:
            # jq quotes the value that it tripped over.
            is_secret = any(each.get("kind") == "Secret" for each in objects_in(found))
            cause = "" if is_secret else problem.decode(errors="replace").strip()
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
        if output.to_config_map and output.to_secret:
            raise PodshedError(f"output {output.name} takes toConfigMap or toSecret, not both")
        try:
            readers[output.name] = _json_path(output) if output.json_path else _jq_filter(output)
        except ValueError as error:
            field = "jsonPath" if output.json_path else "jqFilter"
            cause = str(error).partition("\n")[0].rstrip(":")
            raise PodshedError(f"can't parse the {field} of output {output.name}: {cause}") from error
    return tuple(readers.values())


async def read_outputs(readers: Sequence[Reader], found: Json, warn: Warn) -> dict[Output, str]:
    values: dict[Output, str] = {}
    for reader in readers:
        output = reader.output
        asked = found if "managedFields" in output.json_path + output.jq_filter else _unmanaged(found)
        values[output] = await reader.read(
            asked, MAX_STORED_BYTES if output.is_stored else MAX_OUTPUT_BYTES, warn
        )
        if len(msgspec.json.encode(for_the_status(values))) > MAX_OUTPUT_BYTES:
            raise PodshedError(
                f"output {output.name} is too large: all outputs together may take {MAX_OUTPUT_BYTES} bytes "
                "as JSON. Give it a toConfigMap or a toSecret."
            )
        if len(values[output].encode()) > MAX_STORED_BYTES:
            raise PodshedError(f"output {output.name} is too large: a ConfigMap or a Secret holds 1 MiB")
    return values


def for_the_status(values: dict[Output, str]) -> dict[str, str]:
    return {output.name: text for output, text in values.items() if not output.is_stored}


def _unmanaged(found: Json) -> Json:
    """As `kubectl get -o json` has it. These records are often most of an object."""
    if is_list(found):
        return found | {"items": list(map(_unmanaged, found["items"]))}
    metadata: dict[str, Any] = found.get("metadata") or {}
    if "managedFields" not in metadata:
        return found
    return found | {"metadata": {key: value for key, value in metadata.items() if key != "managedFields"}}


def _jq_filter(output: Output) -> JqOutput:
    import jq

    jq.compile(output.jq_filter)
    return JqOutput(output)


def _json_path(output: Output) -> JsonPathOutput:
    try:
        return JsonPathOutput(output, parser.parse(output.json_path))
    except ValueError as error:
        from podshed.actions.executor.json_path import rfc9535

        if rfc9535.parse(output.json_path) is None:
            raise
        return JsonPathOutput(output, str(error))
