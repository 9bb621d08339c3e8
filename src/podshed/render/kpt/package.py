"""Renders a kpt package as `kpt fn render` does, without kpt: subpackages first, then its pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.render.context import Context, Output, Task
from podshed.render.kpt.kptfile import KPTFILE, KptFunction, read_pipeline
from podshed.render.pipeline import Kpt
from podshed.render.repository import Repository
from podshed.render.resources import Resource
from podshed.render.steps import function
from podshed.render.steps.files import MANIFEST_SUFFIXES, read_manifests
from podshed.yamltext.nodes import text_at


@dataclass(frozen=True)
class _Package:
    folder: Path
    files: list[Path]
    subpackages: list[_Package]
    functions: list[tuple[KptFunction, Task, bool]]

    def tasks(self) -> Iterator[Task]:
        for subpackage in self.subpackages:
            yield from subpackage.tasks()
        yield from (task for _, task, _ in self.functions)


def plan(step: Kpt, context: Context) -> Task:
    package = _package(context.repository.locate(context.repository.app, step.path), context)

    def run(_: list[Resource]) -> Output:
        return Output([each for each in _render(package, context) if text_at(each.body, "kind") != KPTFILE])

    return Task(run, tuple(call for task in package.tasks() for call in task.calls))


def _package(folder: Path, context: Context) -> _Package:
    repository = context.repository
    pipeline = read_pipeline(folder, repository)
    functions = [
        (each, function.plan(each.as_step(), context, folder, validator=validator), validator)
        for validator, group in ((False, pipeline.mutators), (True, pipeline.validators))
        for each in group
    ]
    found = list(_contents(folder, folder, _ignored(folder / ".krmignore", repository)))
    subpackages = [_package(path, context) for path in found if path.is_dir()]
    return _Package(folder, [path for path in found if not path.is_dir()], subpackages, functions)


def _ignored(file: Path, repository: Repository) -> GitIgnoreSpec:
    patterns = text_of(repository.read(file)) if file.exists() else ""
    try:
        return GitIgnoreSpec.from_lines(patterns.splitlines())
    except (ValueError, re.error) as error:
        raise PodshedError(f"{repository.name(file)}: can't read a pattern: {error}.") from None


def _contents(folder: Path, package: Path, ignored: GitIgnoreSpec) -> Iterator[Path]:
    """The package's files, and the folders of its subpackages. Like kpt, it enters no linked folder."""
    for path in sorted(folder.iterdir()):
        if path.name == ".git" or ignored.match_file(f"{path.relative_to(package)}{'/' * path.is_dir()}"):
            continue
        if not path.is_dir():
            if path.name == KPTFILE or path.suffix in MANIFEST_SUFFIXES:
                yield path
        elif not path.is_symlink():
            yield from [path] if (path / KPTFILE).exists() else _contents(path, package, ignored)


def _render(package: _Package, context: Context) -> list[Resource]:
    """Paths are relative to the package whose pipeline is running."""
    resources = [
        replace(resource, path=str(file.relative_to(package.folder)))
        for file in package.files
        for resource in read_manifests(file, context)
    ]
    for subpackage in package.subpackages:
        prefix = subpackage.folder.relative_to(package.folder)
        resources += [replace(each, path=f"{prefix}/{each.path}") for each in _render(subpackage, context)]
    for entry, task, validator in package.functions:
        selected = [resource for resource in resources if entry.selects(resource)]
        if not selected and (entry.selectors or entry.exclude):
            continue
        try:
            changed = task.run(selected).resources
        except PodshedError as error:
            kptfile = context.repository.name(package.folder / KPTFILE)
            raise PodshedError(f"{entry.name or entry.image or entry.exec} in {kptfile}: {error}") from None
        if not validator:
            resources = changed + [resource for resource in resources if not entry.selects(resource)]
    return sorted(resources, key=lambda resource: (resource.path, resource.index))
