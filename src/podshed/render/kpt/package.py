"""Renders a kpt package as `kpt fn render` does, without kpt: subpackages first, then its pipeline."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Call
from podshed.render.context import Context, Output, Task
from podshed.render.kpt.files import PACKAGE_PATH, files_of, is_served, read_resources, subpackages_of
from podshed.render.kpt.function import PackageFunction
from podshed.render.kpt.kptfile import KPTFILE, read_pipeline
from podshed.render.pipeline import Kpt
from podshed.render.resources import Resource, from_file


@dataclass(frozen=True)
class _Package:
    folder: Path
    files: list[Path]
    subpackages: list[_Package]
    functions: list[PackageFunction]

    def calls(self) -> Iterator[Call]:
        for subpackage in self.subpackages:
            yield from subpackage.calls()
        yield from (call for function in self.functions for call in function.calls)


def plan(step: Kpt, context: Context) -> Task:
    repository = context.repository
    root = repository.locate(repository.app, step.path)
    if not (root / KPTFILE).is_file():
        raise PodshedError(f"`path` must be a folder that holds a {KPTFILE}, and {step.path} is not.")
    package = _package(root, root, context)

    def run(earlier: list[Resource]) -> Output:
        further = [each.marked({PACKAGE_PATH: str(repository.app)}) for each in earlier]
        return Output([out for each in _render(package, further, context) for out in _output(each, context)])

    return Task(run, tuple(package.calls()))


def _package(folder: Path, root: Path, context: Context) -> _Package:
    pipeline = read_pipeline(folder, context.repository)
    functions = []
    for validator, entries in ((False, pipeline.mutators), (True, pipeline.validators)):
        for entry in entries:
            with _named(entry.title, folder, context):
                functions.append(PackageFunction(entry, root, folder, context, validator=validator))
    subpackages = [_package(each, root, context) for each in subpackages_of(folder)]
    return _Package(folder, files_of(folder, context.repository), subpackages, functions)


def _render(package: _Package, further: list[Resource], context: Context) -> list[Resource]:
    resources = [
        *further,
        *(each for subpackage in package.subpackages for each in _render(subpackage, [], context)),
        *(each for file in package.files for each in read_resources(file, package.folder, context)),
    ]
    for function in package.functions:
        with _named(function.title, package.folder, context):
            resources = function.run(resources)
    return resources


def _output(resource: Resource, context: Context) -> list[Resource]:
    """As other steps have it: a list is its items, and a path is relative to the app."""
    if not is_served(resource.body):
        return []
    package = context.repository.name(Path(resource.marks[PACKAGE_PATH]))
    path = posixpath.normpath(posixpath.join(package, resource.path))
    items = [resource] if resource.is_local_config else from_file([resource.body], path)
    return [Resource(each.body, path, resource.index + number) for number, each in enumerate(items)]


@contextmanager
def _named(title: str, folder: Path, context: Context) -> Iterator[None]:
    try:
        yield
    except PodshedError as error:
        raise PodshedError(f"{title} in {context.repository.name(folder / KPTFILE)}: {error}") from None
