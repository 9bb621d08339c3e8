"""What kind of app a folder holds."""

from __future__ import annotations

import os
from enum import Enum, auto

from podshed.errors import PodshedError
from podshed.render.kpt.kptfile import KPTFILE, has_functions
from podshed.render.pipeline import PIPELINE_FILE
from podshed.render.repository import Repository
from podshed.render.steps.kustomizations import kustomization_in


class Source(Enum):
    PIPELINE = auto()
    KUSTOMIZATION = auto()
    PACKAGE = auto()
    CHART = auto()
    DIRECTORY = auto()


def source_of(repository: Repository) -> Source:
    app = repository.app
    if os.path.lexists(app / PIPELINE_FILE):
        return Source.PIPELINE
    is_kustomization, is_chart = kustomization_in(app), os.path.lexists(app / "Chart.yaml")
    # `kpt pkg get` leaves a Kptfile with no pipeline in whatever it fetches.
    if os.path.lexists(app / KPTFILE) and (
        not (is_kustomization or is_chart) or has_functions(app, repository)
    ):
        if is_kustomization:
            raise PodshedError(
                "this folder has both a kustomization and a Kptfile with functions. "
                f"Write the steps, in their order, in {PIPELINE_FILE}."
            )
        return Source.PACKAGE
    return Source.KUSTOMIZATION if is_kustomization else Source.CHART if is_chart else Source.DIRECTORY
