"""Whether Argo CD should hand an app to podshed. It asks this of every app, so it runs no program."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.argocd import parameters
from podshed.render.argocd.application import find_repository
from podshed.render.pipeline import PIPELINE_FILE
from podshed.render.policy import load_policy
from podshed.render.repository import Repository
from podshed.render.sources import Source, source_of
from podshed.render.steps.kustomizations import survey
from podshed.yamltext.nodes import Map, text_at

_SOCKETS = "/home/argocd/cmp-server/plugins"


def reason_to_claim(
    folder: Path, environment: Mapping[str, str], policy_file: Path | None = None
) -> str | None:
    """Never raises: to Argo CD a failure is an error, also for an app that is none of podshed's business."""
    with suppress(PodshedError, OSError):
        repository = find_repository(folder, environment, has_policy=True)
        if reason := _by_files(repository, environment, policy_file):
            return reason
    with suppress(PodshedError, OSError):
        return _by_application(environment)
    return None


def _by_files(repository: Repository, environment: Mapping[str, str], policy_file: Path | None) -> str | None:
    try:
        source = source_of(repository)
    except PodshedError:
        return "a mistake that the render will name"
    if source is Source.KUSTOMIZATION:
        functions = survey(repository.app, repository).functions
        if any(_can_run(spec, environment, policy_file) for spec in functions):
            return "a kustomization with a function"
    return {Source.PIPELINE: PIPELINE_FILE, Source.PACKAGE: "Kptfile"}.get(source)


def _by_application(environment: Mapping[str, str]) -> str | None:
    """Argo CD doesn't tell a plugin that it was named, only that the Application has a `plugin` section."""
    if parameters.VARIABLE not in environment:
        return None
    names = parameters.parameter_names(environment)
    if "functions" in names:
        return "the parameter `functions`"
    # With no name, Argo CD asks the plugins in the order of their sockets, and the first yes wins.
    sockets = Path(environment.get("ARGOCD_PLUGINSOCKFILEPATH") or _SOCKETS).glob("*.sock")
    if names <= parameters.TYPES.keys() and all(socket.name <= "podshed.sock" for socket in sockets):
        return "the Application asks for a plugin"
    return None


def _can_run(spec: Map, environment: Mapping[str, str], policy_file: Path | None) -> bool:
    """An unlisted exec function, such as KSOPS, may already work in Argo CD. Installing must not break it."""
    if text_at(spec, "container", "image"):
        return True
    if policy_file is None:
        return False
    try:
        policy = load_policy(policy_file, environment.get("ARGOCD_APP_PROJECT_NAME"))
    except PodshedError:
        return True  # The render will say what is wrong with the policy.
    return text_at(spec, "exec", "path") in policy.programs
