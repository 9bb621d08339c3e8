"""Whether Argo CD should hand an app to podshed. It asks this of every app, so it runs no program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.argocd.application import describe, find_repository
from podshed.render.pipeline import PIPELINE_FILE
from podshed.render.policy import load_policy
from podshed.render.steps.kustomizations import kustomization_in, survey
from podshed.yamltext.nodes import Map, text_at


def reason_to_claim(
    folder: Path, environment: Mapping[str, str], policy_file: Path | None = None
) -> str | None:
    """Never raises: to Argo CD a failure is an error, also for an app that is none of podshed's business."""
    for name in (PIPELINE_FILE, "Kptfile"):
        if os.path.lexists(folder / name):
            return name
    try:
        repository = find_repository(folder, environment, confined=True)
        if kustomization_in(repository.app) is None:
            return None
        functions = survey(repository.app, repository).functions
        if any(_can_run(spec, environment, policy_file) for spec in functions):
            return "a kustomization with a function"
    except (PodshedError, OSError):
        return None
    try:
        return "the parameter `functions`" if describe(folder, environment).functions else None
    except PodshedError:
        # Claimed, so that the render shows the mistake; another plugin's parameters are not one.
        return "the parameter `functions`" if '"functions"' in environment["ARGOCD_APP_PARAMETERS"] else None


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
