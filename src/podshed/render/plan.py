"""Decides which steps a folder has: its own, then the Application's, then the operator's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from msgspec import UNSET

from podshed.errors import PodshedError
from podshed.render.context import Context, Task
from podshed.render.kpt import package
from podshed.render.kpt.kptfile import KPTFILE, has_functions
from podshed.render.pipeline import PIPELINE_FILE, Kpt, Kustomize, Pipeline, Step
from podshed.render.repository import Repository
from podshed.render.steps import files, function, helm, kustomize
from podshed.render.steps.kustomizations import kustomization_in
from podshed.yamltext.decoder import decode


@dataclass(frozen=True)
class Planned:
    title: str
    check: Callable[[], Task]


@dataclass(frozen=True)
class Plan:
    steps: list[Planned]
    allow_empty: bool


def plan(context: Context) -> Plan:
    own, allow_empty = _own_steps(context)
    steps = [*own, *_appended_steps(context)]
    numbered = [replace(step, title=f"step {number} ({step.title})") for number, step in enumerate(steps, 1)]
    return Plan(numbered, allow_empty)


def _own_steps(context: Context) -> tuple[list[Planned], bool]:
    repository = context.repository
    app = repository.app
    if os.path.lexists(app / PIPELINE_FILE):
        pipeline = decode(repository.read(app / PIPELINE_FILE), PIPELINE_FILE, Pipeline)
        return [_planned(step, context) for step in pipeline.steps], pipeline.allow_empty
    if os.path.lexists(app / "podshed.yml"):
        raise PodshedError(f"the pipeline file must be called {PIPELINE_FILE}. Rename podshed.yml.")
    is_package = os.path.lexists(app / KPTFILE)
    if kustomization_in(app):
        if is_package and has_functions(app, repository):
            raise PodshedError(
                "this folder has both a kustomization and a Kptfile with functions. "
                f"Write the steps, in their order, in {PIPELINE_FILE}."
            )
        return [_planned(Step(kustomize=Kustomize()), context)], False
    if is_package:
        return [Planned(KPTFILE, partial(package.plan, Kpt(), context))], False
    raise PodshedError(f"there is no {PIPELINE_FILE}, kustomization.yaml or Kptfile in {app.name or app}.")


def _appended_steps(context: Context) -> Iterator[Planned]:
    for entry in context.application.functions:
        planned = _planned(Step(function=entry), context)
        yield replace(planned, title=f"{planned.title}, from the Application")
    # The operator's files lie beside the policy, where the repository's author can't change them.
    operators = replace(context, repository=Repository(context.policy.folder, context.policy.folder))
    for step in context.policy.append:
        planned = _planned(step, operators)
        yield replace(planned, title=f"{planned.title}, from the operator")


def _planned(step: Step, context: Context) -> Planned:
    if step.helm is not UNSET:
        return Planned(f"helm {step.helm.chart}", partial(helm.plan, step.helm, context))
    if step.kustomize is not UNSET:
        return Planned(f"kustomize {step.kustomize.path}", partial(kustomize.plan, step.kustomize, context))
    if step.kpt is not UNSET:
        return Planned(f"kpt {step.kpt.path}", partial(package.plan, step.kpt, context))
    if step.function is not UNSET:
        name = step.function.image or step.function.exec
        return Planned(f"function {name}", partial(function.plan, step.function, context))
    assert step.resources is not UNSET
    return Planned("resources", partial(files.plan, step.resources, context))
