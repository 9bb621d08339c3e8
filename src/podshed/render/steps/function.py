"""The `function` step: an image in a single-use pod, or a program from the operator's list."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import UNSET

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import USUAL_VARIABLES, Call, Mount, Result
from podshed.render import resource_list
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import Function
from podshed.render.programs import APPLICATION_VARIABLES
from podshed.render.resources import Resource
from podshed.render.selection import transform_selected
from podshed.yamltext.nodes import DoubleQuoted, Map
from podshed.yamltext.reader import read_documents


def plan(step: Function, context: Context) -> Task:
    folder = context.repository.app
    config = read_config(step, context, folder)
    invoke: Callable[[bytes], Result]
    if step.exec:
        calls: tuple[Call, ...] = ()
        invoke = partial(context.programs.run_listed, context.policy.program(step.exec), folder)
    else:
        calls = (Call(step.image, _variables(step, context), _mounts(step, context), step.network),)
        invoke = partial(context.runner.call, calls[0])

    def transform(sent: list[Resource]) -> list[Resource]:
        return resource_list.response(invoke(resource_list.request(sent, config)), sent, context.warn)

    return Task(lambda resources: Output(transform_selected(resources, step, transform)), calls)


def read_config(step: Function, context: Context, folder: Path) -> Map | None:
    if step.config_map is not UNSET:
        data: Map = {str(key): DoubleQuoted(value) for key, value in step.config_map.items()}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "function-input"}, "data": data}
    if not step.config:
        return None
    data_read = context.repository.read(context.repository.locate(folder, step.config))
    documents = read_documents(data_read, step.config)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise PodshedError(f"{step.config} must hold exactly one object, the function's configuration.")
    return documents[0]


def _variables(step: Function, context: Context) -> tuple[tuple[str, str | None], ...]:
    for name, value in step.variables:
        # A lasting broker has an allow-list for bare names; one of our own would copy any variable.
        unguarded = context.policy.confined and not os.environ.get("PODSHED_BROKER")
        if value is None and unguarded and not name.startswith(APPLICATION_VARIABLES):
            raise PodshedError(f"a function may not read the variable {name}. Give it a value: {name}=VALUE.")
    return tuple((dict[str, str | None](USUAL_VARIABLES) | dict(step.variables)).items())


def _mounts(step: Function, context: Context) -> tuple[Mount, ...]:
    stage, repository = context.new_stage(), context.repository
    return tuple(
        Mount(str(stage.add(repository.locate(repository.app, mount.src))), mount.dst)
        if mount.type == "bind"
        else Mount(None, mount.dst, writable=True, volume=mount.src or None)
        for mount in step.mounts
    )
