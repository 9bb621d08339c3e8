"""The `resources` step: manifests as they are in the repository."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context, Output, Task
from podshed.render.pipeline import PIPELINE_FILE
from podshed.render.repository import Repository, real
from podshed.render.resources import Resource, from_file
from podshed.render.steps.kustomizations import kustomization_in
from podshed.yamltext.reader import read_documents

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


def plan(references: list[str], context: Context) -> Task:
    repository = context.repository
    named = [repository.locate(repository.app, reference) for reference in references]
    files = [
        file for path in named for file in (_files_in(path, repository, set()) if path.is_dir() else [path])
    ]

    def run(resources: list[Resource]) -> Output:
        added = [resource for file in files for resource in read_manifests(file, context)]
        return Output(resources + added)

    return Task(run)


def read_manifests(file: Path, context: Context) -> list[Resource]:
    name = context.repository.name(file)
    return from_file(read_documents(context.repository.read(file), name, context.warn), name)


def _files_in(folder: Path, repository: Repository, seen: set[Path]) -> Iterator[Path]:
    repository.check(folder)
    if real(folder) in seen:
        raise PodshedError(f"{repository.name(folder)} links to a folder that has already been read.")
    seen.add(real(folder))
    if kustomization_in(folder):
        raise PodshedError(f"{repository.name(folder)} holds a kustomization. Use a `kustomize` step for it.")
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == PIPELINE_FILE:
            continue
        if path.is_dir():
            yield from _files_in(path, repository, seen)
        elif path.suffix.lower() in MANIFEST_SUFFIXES:
            yield path
