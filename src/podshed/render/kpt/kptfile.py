"""The format of a Kptfile's pipeline."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import UNSET, UnsetType

from podshed.errors import PodshedError
from podshed.render.pipeline import Function
from podshed.render.repository import Repository
from podshed.render.resources import Resource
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


class KptPipeline(Settings, frozen=True):
    mutators: list[KptFunction] = []
    validators: list[KptFunction] = []


class _Kptfile(Settings, frozen=True):
    pipeline: KptPipeline = KptPipeline()


def has_functions(folder: Path, repository: Repository) -> bool:
    return read_pipeline(folder, repository) != KptPipeline()


def read_pipeline(folder: Path, repository: Repository) -> KptPipeline:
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
