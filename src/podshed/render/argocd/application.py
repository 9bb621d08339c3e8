"""What Argo CD tells a plugin about the app, and the same for a folder on a laptop."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from podshed.errors import PodshedError
from podshed.render.pipeline import Function
from podshed.render.repository import Repository, joined, real
from podshed.yamltext.decoder import convert, read_bounded
from podshed.yamltext.nodes import Node

_PARAMETER = "the parameter `functions`"


@dataclass(frozen=True)
class Application:
    name: str
    namespace: str = "default"
    project: str | None = None
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    functions: tuple[Function, ...] = ()


class _Parameter(msgspec.Struct):
    name: str
    string: str | None = None
    array: list[str] | None = None
    map: dict[str, str] | None = None


def under_argocd(environment: Mapping[str, str]) -> bool:
    return any(name.startswith("ARGOCD_APP_") for name in environment)


def find_repository(folder: Path, environment: Mapping[str, str], *, confined: bool) -> Repository:
    app = real(folder)
    if not app.is_dir():
        raise PodshedError(f"{folder} is not a folder.")
    above = [app, *app.parents]
    if under_argocd(environment):
        # Argo CD's copy has no .git. Counting folders upwards would overshoot if the path has a symlink.
        source = environment.get("ARGOCD_APP_SOURCE_PATH", ".").lstrip("/")
        return Repository(next((top for top in above if real(joined(top, source)) == app), app), app)
    otherwise = app if confined else above[-1]
    return Repository(next((top for top in above if os.path.lexists(top / ".git")), otherwise), app)


def describe(folder: Path, environment: Mapping[str, str], functions: Sequence[str] = ()) -> Application:
    entries = [*_function_parameter(environment), *functions]
    return Application(
        # An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
        name=environment.get("ARGOCD_APP_NAME", "").rpartition("_")[2] or _release_name(folder.name),
        namespace=environment.get("ARGOCD_APP_NAMESPACE") or "default",
        project=environment.get("ARGOCD_APP_PROJECT_NAME") or None,
        kube_version=environment.get("KUBE_VERSION", "").removesuffix("+"),
        api_versions=tuple(filter(None, environment.get("KUBE_API_VERSIONS", "").split(","))),
        functions=tuple(function for entry in entries for function in _functions(entry)),
    )


def _release_name(folder: str) -> str:
    letters = "".join(char if char.isascii() and char.isalnum() else "-" for char in folder.lower())
    return letters[:53].strip("-") or "release"


def _function_parameter(environment: Mapping[str, str]) -> list[str]:
    try:
        given = environment.get("ARGOCD_APP_PARAMETERS") or "null"
        parameters = msgspec.json.decode(given, type=list[_Parameter] | None)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PodshedError(f"can't read ARGOCD_APP_PARAMETERS: {error}.") from None
    entries: list[str] = []
    for parameter in parameters or []:
        if parameter.name != "functions":
            raise PodshedError(f"unknown plugin parameter {parameter.name!r}. The only one is `functions`.")
        if parameter.map:
            raise PodshedError(f"{_PARAMETER} must be an array, not a map.")
        entries += [*(parameter.array or []), parameter.string or ""]
    return [entry for entry in entries if entry.strip()]


def _functions(entry: str) -> list[Function]:
    """An image, the body of a function step, or a list of those."""
    node = read_bounded(entry, _PARAMETER)
    bodies: list[Node] = [
        {"image": item} if isinstance(item, str) else item
        for item in (node if isinstance(node, list) else [node])
    ]
    return [convert(body, _PARAMETER, Function) for body in bodies]
