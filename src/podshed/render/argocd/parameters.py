"""The plugin's parameters in an Application. They are a tenant's input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from podshed.errors import PodshedError
from podshed.render.argocd.variables import Variables
from podshed.render.overrides import NO_OVERRIDES, HelmOverrides
from podshed.render.pipeline import Function
from podshed.yamltext.decoder import convert, read_bounded
from podshed.yamltext.nodes import Node

VARIABLE = "ARGOCD_APP_PARAMETERS"
TYPES = {
    "functions": "array",
    "helm-parameters": "map",
    "values-files": "array",
    "values": "string",
    "images": "array",
}


@dataclass(frozen=True)
class Parameters:
    functions: tuple[Function, ...] = ()
    helm: HelmOverrides = NO_OVERRIDES
    images: tuple[str, ...] = ()


class _Parameter(msgspec.Struct):
    name: str
    string: str | None = None
    array: list[str] | None = None
    map: dict[str, str] | None = None


def parameter_names(environment: Mapping[str, str]) -> set[str]:
    return {parameter.name for parameter in _decoded(environment)}


def read_parameters(environment: Mapping[str, str], more_functions: Sequence[str] = ()) -> Parameters:
    given = _decoded(environment)
    for parameter in given:
        _check(parameter)

    def entries(name: str) -> list[str]:
        found = [[*(each.array or []), each.string or ""] for each in given if each.name == name]
        return [entry for group in found for entry in group if entry.strip()]

    def expanded(name: str) -> tuple[str, ...]:
        variables = Variables(environment, f"the parameter `{name}`")
        return tuple(variables.in_text(entry.strip()) for entry in entries(name))

    if len(values := entries("values")) > 1:
        raise PodshedError("the parameter `values` is given twice. Merge the two.")
    variables = Variables(environment, "the parameter `helm-parameters`")
    pairs = [(name, variables.in_text(value)) for each in given for name, value in (each.map or {}).items()]
    return Parameters(
        functions=tuple(
            each for entry in [*entries("functions"), *more_functions] for each in _functions(entry)
        ),
        helm=HelmOverrides(expanded("values-files"), "".join(values), tuple(pairs)),
        images=expanded("images"),
    )


def _decoded(environment: Mapping[str, str]) -> list[_Parameter]:
    try:
        return msgspec.json.decode(environment.get(VARIABLE) or "null", type=list[_Parameter] | None) or []
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PodshedError(f"can't read {VARIABLE}: {error}.") from None


def _check(parameter: _Parameter) -> None:
    if parameter.name not in TYPES:
        raise PodshedError(f"unknown plugin parameter {parameter.name!r}. There are {', '.join(TYPES)}.")
    wanted = TYPES[parameter.name]
    for kind in ("string", "array", "map"):
        # One string will do for an array.
        if getattr(parameter, kind) and kind != wanted and (kind, wanted) != ("string", "array"):
            raise PodshedError(f"the parameter `{parameter.name}` takes `{wanted}:`, not `{kind}:`.")


def _functions(entry: str) -> list[Function]:
    """An image, the body of a function step, or a list of those."""
    source = "the parameter `functions`"
    node = read_bounded(entry, source)
    bodies: list[Node] = [
        {"image": item} if isinstance(item, str) else item
        for item in (node if isinstance(node, list) else [node])
    ]
    return [convert(body, source, Function) for body in bodies]
