"""Renders a kpt package as `kpt fn render` does, without kpt: subpackages first, then its pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import UNSET, UnsetType
from pathspec import GitIgnoreSpec

from podshed.errors import PodshedError
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import Function
from podshed.render.repository import Repository
from podshed.render.resources import Resource
from podshed.render.steps import function
from podshed.render.steps.files import MANIFEST_SUFFIXES, read_manifests
from podshed.yamltext.decoder import Settings, convert
from podshed.yamltext.nodes import Map, at, is_null, map_at, text_at
from podshed.yamltext.reader import read_settings

KPTFILE = "Kptfile"
_CATALOGUE = "ghcr.io/kptdev/krm-functions-catalog/"


class _Selector(Settings, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}

    def matches(self, body: Map) -> bool:
        metadata = map_at(body, "metadata")
        fields = [
            (self.api_version, text_at(body, "apiVersion")),
            (self.kind, text_at(body, "kind")),
            (self.name, text_at(metadata, "name")),
            (self.namespace, text_at(metadata, "namespace")),
        ]
        return (
            all(wanted in ("", actual) for wanted, actual in fields)
            and all(at(metadata, "labels", key) == value for key, value in self.labels.items())
            and all(at(metadata, "annotations", key) == value for key, value in self.annotations.items())
        )


class KptFunction(Settings, frozen=True):
    image: str = ""
    tag: str = ""
    exec: str = ""
    name: str = ""
    config_path: str = ""
    config_map: dict[str, str] | UnsetType = UNSET
    selectors: list[_Selector] = []
    exclude: list[_Selector] = []

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\w[\w.-]*)?", self.tag):
            raise PodshedError("podshed can't resolve a range of versions. Give an exact `tag`.")
        self.as_step()

    def as_step(self) -> Function:
        image = self.image if "/" in self.image or not self.image else _CATALOGUE + self.image
        if self.tag and image:
            image = re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1) + f":{self.tag}"
        return Function(image=image, exec=self.exec, config=self.config_path, config_map=self.config_map)

    def selects(self, resource: Resource) -> bool:
        body = resource.annotated()
        chosen = not self.selectors or any(selector.matches(body) for selector in self.selectors)
        return chosen and not any(each != _Selector() and each.matches(body) for each in self.exclude)


class _Pipeline(Settings, frozen=True):
    mutators: list[KptFunction] = []
    validators: list[KptFunction] = []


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


def has_functions(folder: Path, repository: Repository) -> bool:
    return _pipeline(folder, repository) != _Pipeline()


def plan(context: Context) -> Task:
    package = _package(context.repository.app, context)

    def run(_: list[Resource]) -> Output:
        return Output([each for each in _render(package, context) if text_at(each.body, "kind") != KPTFILE])

    return Task(run, tuple(call for task in package.tasks() for call in task.calls))


def _pipeline(folder: Path, repository: Repository) -> _Pipeline:
    name = repository.name(folder / KPTFILE)
    kptfile = read_settings(repository.read(folder / KPTFILE), name)
    if text_at(kptfile, "apiVersion") != "kpt.dev/v1":
        raise PodshedError(f"{name}: `apiVersion` must be kpt.dev/v1.")
    if text_at(kptfile, "metadata", "annotations", "kpt.dev/bfs-rendering") == "true":
        raise PodshedError(f"{name}: podshed renders subpackages first, and has no kpt.dev/bfs-rendering.")
    known = ("apiVersion", "kind", "metadata", "upstream", "upstreamLock", "info", "inventory", "status")
    rest: Map = {
        key: value for key, value in map_at(kptfile).items() if key not in known and not is_null(value)
    }
    return convert(rest, name, _Kptfile).pipeline


class _Kptfile(Settings, frozen=True):
    pipeline: _Pipeline = _Pipeline()


def _package(folder: Path, context: Context) -> _Package:
    repository = context.repository
    pipeline = _pipeline(folder, repository)
    functions = [
        (each, function.plan(each.as_step(), context, folder, validator=validator), validator)
        for validator, group in ((False, pipeline.mutators), (True, pipeline.validators))
        for each in group
    ]
    found = list(_contents(folder, folder, _ignored(folder / ".krmignore", repository)))
    subpackages = [_package(path, context) for path in found if path.is_dir()]
    return _Package(folder, [path for path in found if not path.is_dir()], subpackages, functions)


def _ignored(file: Path, repository: Repository) -> GitIgnoreSpec:
    patterns = repository.read(file).decode("utf-8-sig", "replace") if file.exists() else ""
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
