"""Decides which steps a folder has: its own, then the Application's, then the operator's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from msgspec import UNSET

from podshed.errors import PodshedError
from podshed.render.argocd.variables import Variables
from podshed.render.context import Context, Task
from podshed.render.kpt import package
from podshed.render.kpt.kptfile import KPTFILE
from podshed.render.overrides import NO_OVERRIDES, HelmOverrides
from podshed.render.pipeline import PIPELINE_FILE, Helm, Kpt, Kustomize, Pipeline, Step
from podshed.render.repository import Repository
from podshed.render.sources import Source, source_of
from podshed.render.steps import directory, files, function, helm, kustomize
from podshed.yamltext.decoder import convert, decode, read_bounded
from podshed.yamltext.nodes import text_at

_IMPLIED = {
    Source.KUSTOMIZATION: [Step(kustomize=Kustomize())],
    Source.PACKAGE: [Step(kpt=Kpt())],
    Source.CHART: [Step(helm=Helm("."))],
    Source.DIRECTORY: [],
}


@dataclass(frozen=True)
class Planned:
    title: str
    check: Callable[[], Task]


@dataclass(frozen=True)
class Plan:
    steps: list[Planned]
    allow_empty: bool
    keeps_local_config: bool
    """Argo CD applies all that a plain chart or folder holds, so leaving something out would prune it."""


def plan(context: Context) -> Plan:
    source = source_of(context.repository)
    allow_empty = False
    if source is Source.PIPELINE:
        pipeline = _read_pipeline(context.repository)
        own, allow_empty = pipeline.steps, pipeline.allow_empty
    elif os.path.lexists(context.repository.app / "podshed.yml"):
        raise PodshedError(f"the pipeline file must be called {PIPELINE_FILE}. Rename podshed.yml.")
    else:
        own = _IMPLIED[source]
    steps = [Planned("directory", partial(directory.plan, context))] if source is Source.DIRECTORY else []
    steps += [*_own_steps(own, context), *_appended_steps(context)]
    numbered = [replace(step, title=f"step {number} ({step.title})") for number, step in enumerate(steps, 1)]
    return Plan(numbered, allow_empty, keeps_local_config=source in (Source.CHART, Source.DIRECTORY))


def _read_pipeline(repository: Repository) -> Pipeline:
    data = repository.read(repository.app / PIPELINE_FILE)
    node = read_bounded(data, PIPELINE_FILE)
    if text_at(node, "expandVariables").lower() != "true":
        return decode(data, PIPELINE_FILE, Pipeline)
    return convert(Variables(os.environ, PIPELINE_FILE).in_node(node), PIPELINE_FILE, Pipeline)


def _own_steps(steps: list[Step], context: Context) -> Iterator[Planned]:
    """With what the Application changes in them. A parameter that would change nothing is a mistake."""
    parameters = context.application.parameters
    if parameters.helm and all(step.helm is UNSET for step in steps):
        raise PodshedError(
            "the Application sets `helm-parameters`, `values` or `values-files`, "
            "but the app is no chart and has no `helm` step."
        )
    # Images that a later step adds would otherwise be missed.
    last_sets_images = bool(steps) and steps[-1].kustomize is not UNSET
    for number, step in enumerate(steps, 1):
        yield _planned(step, context, parameters.helm, parameters.images if number == len(steps) else ())
    if parameters.images and not last_sets_images:
        yield Planned(
            "images, from the Application", partial(kustomize.plan_images, parameters.images, context)
        )


def _appended_steps(context: Context) -> Iterator[Planned]:
    for entry in context.application.parameters.functions:
        planned = _planned(Step(function=entry), context)
        yield replace(planned, title=f"{planned.title}, from the Application")
    # The operator's files lie beside the policy, where the repository's author can't change them.
    operators = replace(context, repository=Repository(context.policy.folder, context.policy.folder))
    for step in context.policy.append:
        planned = _planned(step, operators)
        yield replace(planned, title=f"{planned.title}, from the operator")


def _planned(
    step: Step, context: Context, overrides: HelmOverrides = NO_OVERRIDES, images: tuple[str, ...] = ()
) -> Planned:
    if step.helm is not UNSET:
        return Planned(f"helm {step.helm.chart}", partial(helm.plan, step.helm, context, overrides))
    if step.kustomize is not UNSET:
        check = partial(kustomize.plan, step.kustomize, context, images)
        return Planned(f"kustomize {step.kustomize.path}", check)
    if step.kpt is not UNSET:
        title = KPTFILE if step.kpt.path == "." else f"{step.kpt.path}/{KPTFILE}"
        return Planned(title, partial(package.plan, step.kpt, context))
    if step.function is not UNSET:
        name = step.function.image or step.function.exec
        return Planned(f"function {name}", partial(function.plan, step.function, context))
    assert step.resources is not UNSET
    return Planned("resources", partial(files.plan, step.resources, context))
