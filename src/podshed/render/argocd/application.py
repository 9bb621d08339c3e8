"""What Argo CD tells a plugin about the app, and the same for a folder on a laptop."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.argocd.parameters import Parameters, read_parameters
from podshed.render.repository import Repository, joined, real

_SOURCE_PATH = "ARGOCD_APP_SOURCE_PATH"


@dataclass(frozen=True)
class Application:
    name: str
    namespace: str = "default"
    project: str | None = None
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    parameters: Parameters = field(default_factory=Parameters)


def under_argocd(environment: Mapping[str, str]) -> bool:
    return any(name.startswith("ARGOCD_APP_") for name in environment)


def find_repository(folder: Path, environment: Mapping[str, str], *, has_policy: bool) -> Repository:
    app = real(folder)
    if not app.is_dir():
        raise PodshedError(f"{folder} is not a folder.")
    above = [app, *app.parents]
    roots = [top for top in above if os.path.lexists(top / ".git")][:1]
    if _SOURCE_PATH in environment:
        # Argo CD's copy may lack .git. Counting folders upwards would overshoot if the path has a symlink.
        source = environment[_SOURCE_PATH].lstrip("/")
        roots += [top for top in above if real(joined(top, source)) == app][:1]
    # Argo CD always says where an app is from. Its other variables may have been set by hand.
    bounded = has_policy or _SOURCE_PATH in environment or "ARGOCD_APP_SOURCE_REPO_URL" in environment
    return Repository(max(roots, key=above.index, default=app if bounded else above[-1]), app)


def describe(folder: Path, environment: Mapping[str, str], functions: Sequence[str] = ()) -> Application:
    return Application(
        # An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
        name=environment.get("ARGOCD_APP_NAME", "").rpartition("_")[2] or _release_name(folder.name),
        namespace=environment.get("ARGOCD_APP_NAMESPACE") or "default",
        project=environment.get("ARGOCD_APP_PROJECT_NAME") or None,
        kube_version=environment.get("KUBE_VERSION", "").removesuffix("+"),
        api_versions=tuple(filter(None, environment.get("KUBE_API_VERSIONS", "").split(","))),
        parameters=read_parameters(environment, functions),
    )


def _release_name(folder: str) -> str:
    letters = "".join(char if char.isascii() and char.isalnum() else "-" for char in folder.lower())
    return letters[:53].strip("-") or "release"
