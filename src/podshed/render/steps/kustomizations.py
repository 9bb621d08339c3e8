"""Follows a kustomization through its bases without running anything: what it reads, calls and fetches."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from podshed.errors import PodshedError
from podshed.render.repository import Repository, joined, real
from podshed.yamltext.nodes import Map, Node, Scalar, at, list_at, map_at, text_at
from podshed.yamltext.reader import read_documents

FUNCTION_ANNOTATIONS = ("config.kubernetes.io/function", "config.k8s.io/function")
PLUGIN_KEYS = ("generators", "transformers", "validators")
CHART_KEYS = ("helmcharts", "helmchartinflationgenerator")
CHART_GENERATOR = "HelmChartInflationGenerator"
MAX_NESTING = 100
_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BASES = ("resources", "bases", "components")
_FILE_KEYS = ("path", "paths", "files", "envs", "env", "crds", "configurations", "patchesstrategicmerge")
_VALUES_KEYS = ("valuesfile", "additionalvaluesfiles")
_REMOTE = re.compile(r"(git::)?((https?|ssh)://|[a-z][a-z0-9-]*@|github\.com[/:])", re.IGNORECASE)


@dataclass
class Survey:
    kustomizations: dict[Path, Map] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    """Folders and files as they are spelled, with their symlinks."""
    functions: list[Map] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """What generators, patches and the like name. These need not exist."""
    has_charts: bool = False
    remotes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Collected, not raised: discovery must see a function that comes after a mistake."""


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in _FILE_NAMES if os.path.lexists(folder / name)), None)


def read_kustomization(file: Path, repository: Repository) -> Map:
    name = repository.name(file)
    documents = read_documents(repository.read(file), name, lambda _: None)
    if not documents or not isinstance(documents[0], dict):
        raise PodshedError(f"{name} is empty, or is not a kustomization.")
    for key, value in documents[0].items():
        # `!!binary` would hide a key or a path from these checks.
        if any(isinstance(each, Scalar) and each.tag for each in [key, *list_at(value)]):
            raise PodshedError(f"{name}: `{key}` has a YAML tag. Write it as plain text.")
    return documents[0]


def values_of(settings: Map, *keys: str) -> list[Node]:
    """Of these lower-case keys in any case, as Go's JSON decoder matches them."""
    return [value for key, value in settings.items() if key.casefold() in keys]


def is_inline(entry: str) -> bool:
    return "\n" in entry or entry.startswith("{")


def is_remote(entry: str) -> bool:
    return bool(_REMOTE.match(entry))


def survey(folder: Path, repository: Repository) -> Survey:
    surveyor = _Surveyor(repository)
    try:
        surveyor.folder(folder, as_plugins=False, depth=0)
    except PodshedError as error:
        surveyor.found.problems.append(str(error))
    return surveyor.found


def function_spec(config: Node) -> Map | None:
    """Says how to run a function, in any of the places where Kustomize looks."""
    annotations = map_at(config, "metadata", "annotations")
    for key in FUNCTION_ANNOTATIONS:
        if text := text_at(annotations, key):
            return map_at(next(iter(read_documents(text, f"the annotation {key}")), None))
    if image := text_at(annotations, "config.kubernetes.io/container"):
        return map_at(config, "metadata", "configFn") or {"container": {"image": image}}
    return map_at(config, "metadata", "configFn") or None


def configs_in(documents: list[Node]) -> Iterator[Map]:
    for document in documents:
        if text_at(document, "kind").endswith("List") and at(document, "items") is not None:
            yield from configs_in(list_at(document, "items"))
        elif isinstance(document, dict):
            yield document


class _Surveyor:
    def __init__(self, repository: Repository) -> None:
        self.found = Survey()
        self._repository = repository
        self._seen: set[tuple[Path, bool]] = set()

    def folder(self, path: Path, *, as_plugins: bool, depth: int) -> None:
        """With `as_plugins`, what this kustomization builds is the configuration of plugins."""
        self.found.paths.append(path)
        folder = real(path)
        if (folder, as_plugins) in self._seen:
            return
        self._seen.add((folder, as_plugins))
        if depth > MAX_NESTING:
            raise PodshedError(f"bases nest more than {MAX_NESTING} deep.")
        file = kustomization_in(folder)
        if file is None:
            raise PodshedError(f"{self._repository.name(path)} holds no kustomization.yaml.")
        kustomization = self.found.kustomizations.setdefault(file, read_kustomization(file, self._repository))
        self.found.has_charts |= any(map(list_at, values_of(kustomization, *CHART_KEYS)))
        for spelled, value in kustomization.items():
            key = spelled.casefold()
            for entry in list_at(value) if key in _BASES + PLUGIN_KEYS else ():
                try:
                    self._entry(folder, text_at(entry), key, as_plugins, depth)
                except PodshedError as error:
                    self.found.problems.append(f"{self._repository.name(file)}: {error}")
        self._files(folder, kustomization, file)

    def _entry(self, folder: Path, entry: str, key: str, as_plugins: bool, depth: int) -> None:
        as_plugins = as_plugins or key in PLUGIN_KEYS
        if entry.lower().removeprefix("git::").startswith("file://"):
            raise PodshedError(f"{entry} is outside the repository.")
        inline, remote = key in PLUGIN_KEYS and is_inline(entry), is_remote(entry)
        if inline:
            self._plugins(read_documents(entry, f"an entry of `{key}`"), folder)
        elif remote:
            self.found.remotes.append(entry)
        # What Kustomize can't use as YAML or as an address, it tries as a path.
        path = joined(folder, entry)
        if (inline or remote) and path.is_relative_to(self._repository.root) and not os.path.lexists(path):
            return
        if not entry:
            raise PodshedError(f"an entry of `{key}` is empty, or is not text.")
        path = self._repository.locate(folder, entry)
        if path.is_dir():
            self.folder(path, as_plugins=as_plugins, depth=depth + 1)
            return
        self.found.paths.append(path)
        if as_plugins:
            documents = read_documents(self._repository.read(path), self._repository.name(path))
            self._plugins(documents, path, final=key in PLUGIN_KEYS)

    def _plugins(self, documents: list[Node], source: Path, *, final: bool = True) -> None:
        """Unless `final`, a patch may still change these objects."""
        for config in configs_in(documents):
            kind = text_at(config, "kind")
            if text_at(config, "apiVersion") == "builtin":
                self.found.has_charts |= kind == CHART_GENERATOR
                self.found.remotes += [name for name in _file_names(config) if _is_address(name)]
            elif (spec := function_spec(config)) is not None:
                self.found.functions.append(spec)
            elif final:
                self.found.problems.append(
                    f"{self._repository.name(source)}: {kind!r} is neither built in nor a "
                    "function, and Kustomize's legacy plugins are off. "
                    f"Annotate it with {FUNCTION_ANNOTATIONS[0]}."
                )

    def _files(self, folder: Path, kustomization: Map, file: Path) -> None:
        """Kustomize keeps these inside their folder by itself. This finds addresses, and says why not."""
        for name in _file_names(kustomization):
            if _is_address(name):
                self.found.remotes.append(name)
            elif not name.startswith("/"):
                try:
                    self._repository.check(path := joined(folder, name))
                    self.found.files.append(path)
                except PodshedError as error:
                    self.found.problems.append(f"{self._repository.name(file)}: {error}")


def _is_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def _file_names(node: Node, key: str = "", depth: int = 0) -> Iterator[str]:
    """Only two maps deep: below that, `path` is a field of some resource."""
    if isinstance(node, list):
        for item in node:
            yield from _file_names(item, key, depth)
    elif isinstance(node, dict):
        for name, value in node.items() if depth < 2 else ():
            if name not in ("commonAnnotations", "commonLabels", "annotations", "labels", "valuesInline"):
                yield from _file_names(value, name.casefold(), depth + 1)
    elif key in _FILE_KEYS + _VALUES_KEYS and "\n" not in node:
        yield node.partition("=")[2] if key == "files" and "=" in node else node
