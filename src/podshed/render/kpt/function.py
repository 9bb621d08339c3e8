"""One mutator or validator of a Kptfile."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from podshed.functions.protocol.calls import USUAL_VARIABLES, Call, Result
from podshed.render import resource_list
from podshed.render.context import Context
from podshed.render.kpt import package_context
from podshed.render.kpt.command import command_for, working_folder
from podshed.render.kpt.files import PACKAGE_PATH
from podshed.render.kpt.kptfile import KptFunction
from podshed.render.resources import LEGACY_ID, Resource
from podshed.render.selection import SELECTION_ID, is_selected, transform_selected
from podshed.render.steps.function import read_config
from podshed.yamltext.comments import restore_comments
from podshed.yamltext.nodes import map_at, text_at

_IDS = ("internal.config.kubernetes.io/id", LEGACY_ID)


class PackageFunction:
    def __init__(
        self, entry: KptFunction, root: Path, package: Path, context: Context, *, validator: bool
    ) -> None:
        self.title = entry.title
        self.calls: tuple[Call, ...] = ()
        self._step = step = entry.as_step()
        self._package = package
        self._warn = context.warn
        self._validator = validator
        self._saved_config = read_config(step, context, package)
        self._invoke: Callable[[bytes], Result] | None = None
        if step.exec:
            command = command_for(step.exec, context.policy, package)
            folder = working_folder(command, context.policy, root, package)
            self._invoke = partial(context.programs.run_listed, command, folder)
        elif step.image != package_context.IMAGE:
            self.calls = (Call(step.image, USUAL_VARIABLES, network=_network(context)),)
            self._invoke = partial(context.runner.call, self.calls[0])

    def run(self, resources: list[Resource]) -> list[Resource]:
        call = partial(self._call, self._current_config(resources))
        if self._validator:
            call([each for each in resources if is_selected(each, self._step)])
            return resources
        return transform_selected(resources, self._step, call)

    def _current_config(self, resources: list[Resource]) -> Resource | None:
        """kpt compares the text, so with `./config.yaml` it finds none, and takes the file as it is saved."""
        place = (str(self._package), self._step.config)
        return next(
            (each for each in resources[::-1] if (each.marks[PACKAGE_PATH], each.path) == place), None
        )

    def _call(self, config: Resource | None, given: list[Resource]) -> list[Resource]:
        numbered = {str(number): each for number, each in enumerate(given, 1)}
        sent = [each.marked(dict.fromkeys(_IDS, number)) for number, each in numbered.items()]
        if self._invoke is None:
            returned = package_context.generate(sent)
        else:
            request = resource_list.request(sent, config.annotated() if config else self._saved_config)
            returned = resource_list.response(
                self._invoke(request),
                sent,
                self._warn,
                validator=self._validator,
                kpt=True,
                folder=_folder_for_new(config),
            )
        if self._validator:
            return given
        return [self._settled(each, numbered) for each in self._without_copies(returned)]

    def _settled(self, resource: Resource, before: dict[str, Resource]) -> Resource:
        if old := before.get(resource.marks.get(_IDS[0]) or resource.marks.get(_IDS[1], "")):
            resource = replace(resource, body=map_at(restore_comments(old.body, resource.body)))
        package = resource.marks.get(PACKAGE_PATH) or str(self._package)
        return resource.unmarked(*_IDS).marked({PACKAGE_PATH: package})

    def _without_copies(self, resources: list[Resource]) -> list[Resource]:
        """Of the objects with one id, kpt keeps the first. Where they share a place too, it can't render."""
        firsts: dict[str, Resource] = {}
        kept = []
        for each in resources:
            number = each.marks.get(SELECTION_ID)
            first = firsts.setdefault(number, each) if number else each
            if (first.path, first.index) == (each.path, each.index):
                kept.append(each)
            else:
                label = f"{text_at(each.body, 'kind')} {text_at(each.body, 'metadata', 'name')}"
                self._warn(
                    f"{label} is left out, as in kpt: {self.title} copied the annotation {SELECTION_ID} "
                    "to it. Have the function remove that from its copies"
                )
        return kept


def _folder_for_new(config: Resource | None) -> str:
    """kpt puts new objects beside the function's configuration, or above it in a folder `functions`."""
    folder = posixpath.dirname(config.path) if config else ""
    return posixpath.dirname(folder) if posixpath.basename(folder) == "functions" else folder


def _network(context: Context) -> bool | None:
    """A Kptfile can't ask, so a rule must give it. A command's own broker would give it without one."""
    if os.environ.get("PODSHED_BROKER") or os.environ.get("PODSHED_ALLOW_NETWORK", "").strip():
        return None
    if not (file := os.environ.get("PODSHED_FUNCTION_CONFIG")):
        return False
    from podshed.functions.broker.config_file import load_config_file

    config = load_config_file(Path(file))
    rules = [config.allow, config.projects.get(context.application.project or "", config.allow)]
    return None if any(each.network is True for each in rules) else False
