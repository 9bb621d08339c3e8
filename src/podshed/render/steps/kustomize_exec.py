"""Runs an exec function as `kustomize build --enable-exec` would, if the policy allows it."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.steps.kustomize_copies import Copies
from podshed.yamltext.nodes import Map, Node, Plain, at, is_null, list_at, map_at, text_at

_BOOLEANS = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"], "true"),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"], "false"),
}
_PATH_IN_WORD = re.compile(r"(?:[^/=]*=)?(/.+)")
_INTEGER = re.compile(r"[-+]?(0[0-7]*|[1-9][0-9]*|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class ExecFunction:
    name: str
    command: list[str]
    variables: dict[str, str]

    def run(self, folder: Path, stdin: bytes, copies: Copies, context: Context) -> bytes:
        """In the real folder: nobody knows beforehand which files it will open."""
        repository, folder = copies.original(folder)
        program, *arguments = self.command
        if "/" not in program:
            program = context.programs.find(program)  # By our PATH, whatever `envs` says.
        # Only the operator's own words, such as a key's file. The repository's arguments open no door.
        matches = map(_PATH_IN_WORD.fullmatch, context.policy.programs[self.name])
        named = [Path(match[1]) for match in matches if match]
        result = context.programs.run_reader(
            [program, *arguments], folder, stdin, self.variables, [repository.root, *named]
        )
        return context.stdout_of(f"the exec function {self.name!r}", result, copies.stage)


def exec_function(spec: Map, kind: str, context: Context) -> ExecFunction:
    if not (name := text_at(spec, "exec", "path")):
        raise PodshedError(f"the function {kind} names no container image, and no `exec.path`.")
    if unknown := [key for key in map_at(spec, "exec") if key not in ("path", "args", "envs")]:
        raise PodshedError(f"the exec function {name!r} takes `path`, `args` and `envs`, not {unknown[0]!r}.")
    command = context.policy.program(name, _words(spec, "args", name))
    entries = _words(spec, "envs", name)
    if entries and context.policy.confined:
        raise PodshedError(
            f"the exec function {name!r} may not be given `envs`, because a variable can make a program "
            "run another. The operator can set them in its command, with /usr/bin/env."
        )
    variables = {}
    for variable, *values in (entry.split("=") for entry in entries):
        if len(values) == 1:
            variables[variable] = values[0]
        elif values:
            context.warn(
                f"{name!r} doesn't get {variable}: Kustomize drops a variable whose value has a `=`."
            )
    return ExecFunction(name, command, variables)


def _words(spec: Map, key: str, name: str) -> list[str]:
    given = at(spec, "exec", key)
    words = list_at(given)
    if not (is_null(given) or isinstance(given, list)) or not all(
        isinstance(word, str) and "\0" not in word for word in words
    ):
        raise PodshedError(f"`{key}` of the exec function {name!r} must be a list of strings.")
    return [_as_kustomize_reads(word) for word in words]


def _as_kustomize_reads(word: Node) -> str:
    """It gives an unquoted word a type and prints it again, so `yes` arrives as true, and `1.10` as 1.1."""
    text = text_at(word)
    if type(word) is not Plain or word.tag:
        return text
    digits = text if text.startswith("_") else text.replace("_", "")
    with suppress(OverflowError, ValueError):
        if _INTEGER.fullmatch(digits):
            number = int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
            if -(2**63) <= number < 2**64:
                return str(number)
        if _FLOAT.fullmatch(digits):
            return _as_go_prints(float(digits))
    return _BOOLEANS.get(text, text)


def _as_go_prints(number: float) -> str:
    """The fewest digits that give the same 32-bit float."""
    bits = struct.pack("=f", number)
    [narrow] = struct.unpack("=f", bits)
    spellings = (f"{narrow:.{places}e}" for places in range(9))
    shortest = next(each for each in spellings if struct.pack("=f", float(each)) == bits)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
