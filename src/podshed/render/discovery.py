"""Whether Argo CD should hand an app to podshed. It asks this of every app, so it runs no program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.application import describe, find_repository
from podshed.render.kustomizations import kustomization_in, survey
from podshed.render.pipeline import PIPELINE_FILE


def reason_to_claim(folder: Path, environment: Mapping[str, str]) -> str | None:
    """Never raises: to Argo CD a failure is an error, also for an app that is none of podshed's business."""
    for name in (PIPELINE_FILE, "Kptfile"):
        if os.path.lexists(folder / name):
            return name
    try:
        repository = find_repository(folder, environment, confined=True)
        if kustomization_in(repository.app) is None:
            return None
        if survey(repository.app, repository).functions:
            return "a kustomization with a function"
    except (PodshedError, OSError):
        return None
    try:
        return "the parameter `functions`" if describe(folder, environment).functions else None
    except PodshedError:
        # Claimed, so that the render shows the mistake; another plugin's parameters are not one.
        return "the parameter `functions`" if '"functions"' in environment["ARGOCD_APP_PARAMETERS"] else None
