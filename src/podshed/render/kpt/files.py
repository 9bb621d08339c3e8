"""What a package holds on disk, and which of its objects are not for a cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.context import Context
from podshed.render.kpt.kptfile import KPTFILE
from podshed.render.kpt.krmignore import KRMIGNORE, Krmignore
from podshed.render.repository import Repository
from podshed.render.resources import KUSTOMIZE_GROUP, Resource, from_file
from podshed.render.steps.files import MANIFEST_SUFFIXES
from podshed.yamltext.nodes import Map, at, text_at
from podshed.yamltext.reader import read_documents

# A resource's path is relative to the package that this annotation names.
PACKAGE_PATH = "internal.config.kubernetes.io/package-path"
_PIPELINE = ("podshed.dev", "Pipeline")
_UNSERVED = (("kpt.dev", KPTFILE), ("kpt.dev", "ResourceGroup"), _PIPELINE)


def subpackages_of(folder: Path) -> list[Path]:
    """kpt looks for them without asking .krmignore."""
    found = []
    for path in _entries(folder):
        if _is_folder(path):
            found += [path] if (path / KPTFILE).exists() else subpackages_of(path)
    return sorted(found, key=str)


def files_of(package: Path, repository: Repository) -> list[Path]:
    krmignore = Krmignore(package, repository)

    def walk(folder: Path) -> Iterator[Path]:
        for path in _entries(folder):
            if krmignore.ignores(path, is_folder := _is_folder(path)):
                continue
            if is_folder and not (path / KPTFILE).exists():
                yield from walk(path)
            elif not path.is_dir() and (path.name == KPTFILE or path.name.endswith(MANIFEST_SUFFIXES)):
                yield path

    return list(walk(package))


def read_resources(file: Path, package: Path, context: Context) -> list[Resource]:
    name = context.repository.name(file)
    data = context.repository.read(file)
    try:
        found = from_file(read_documents(data, name, context.warn), name, kpt=True)
    except PodshedError as error:
        krmignore = context.repository.name(package / KRMIGNORE)
        raise PodshedError(f"{error} If the file is no manifest, list it in {krmignore}.") from None
    path, marks = str(file.relative_to(package)), {PACKAGE_PATH: str(package)}
    return [replace(each, path=path, marks=marks) for each in found if _type_of(each.body) != _PIPELINE]


def is_served(body: Map) -> bool:
    """False for build files, and for the records in which `kpt live` keeps its inventory."""
    group, kind = _type_of(body)
    if (group, kind) == ("v1", "ConfigMap"):
        return at(body, "metadata", "labels", "cli-utils.sigs.k8s.io/inventory-id") is None
    return bool(kind) and group not in ("", "builtin", KUSTOMIZE_GROUP) and (group, kind) not in _UNSERVED


def _type_of(body: Map) -> tuple[str, str]:
    return text_at(body, "apiVersion").partition("/")[0], text_at(body, "kind")


def _entries(folder: Path) -> list[Path]:
    # Git can't commit anything of that name, so Argo CD would never see it.
    return sorted(path for path in folder.iterdir() if path.name != ".git")


def _is_folder(path: Path) -> bool:
    """Like kpt, podshed enters no linked folder."""
    return path.is_dir() and not path.is_symlink()
