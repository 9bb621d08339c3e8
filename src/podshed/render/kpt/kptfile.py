"""The format of a Kptfile's pipeline."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import UNSET

from podshed.errors import PodshedError
from podshed.render.pipeline import Function, Selector
from podshed.render.repository import Repository
from podshed.yamltext.decoder import Settings, convert
from podshed.yamltext.nodes import Map, Node, at, is_null, map_at, text_at
from podshed.yamltext.reader import read_settings

KPTFILE = "Kptfile"
_CATALOGUE = "ghcr.io/kptdev/krm-functions-catalog/"


class KptFunction(Settings, frozen=True):
    image: str = ""
    tag: str = ""
    exec: str = ""
    name: str = ""
    config_path: str = ""
    config_map: dict[str, str] = {}
    selectors: list[Selector] = []
    exclude: list[Selector] = []

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\w[\w.-]*)?", self.tag):
            raise PodshedError("podshed can't resolve a range of versions. Give an exact `tag`.")
        self.as_step()

    @property
    def title(self) -> str:
        return self.name or self.image or self.exec

    def as_step(self) -> Function:
        image = self.image if "/" in self.image or not self.image else _CATALOGUE + self.image
        if self.tag and image:
            image = re.sub(r"(:[^/@]*)?(@.*)?$", "", image, count=1) + f":{self.tag}"
        return Function(
            image=image,
            exec=self.exec,
            config=self.config_path,
            config_map=self.config_map or UNSET,
            selectors=self.selectors,
            exclude=self.exclude,
        )


class KptPipeline(Settings, frozen=True):
    mutators: list[KptFunction] = []
    validators: list[KptFunction] = []


class _Kptfile(Settings, frozen=True):
    pipeline: KptPipeline = KptPipeline()


def has_functions(folder: Path, repository: Repository) -> bool:
    """Looks at nothing else, because a Kptfile with no functions needn't be one that podshed can render."""
    pipeline = at(_read(folder, repository), "pipeline")
    return any(pipeline.values()) if isinstance(pipeline, dict) else bool(pipeline)


def read_pipeline(folder: Path, repository: Repository) -> KptPipeline:
    name = repository.name(folder / KPTFILE)
    kptfile = _read(folder, repository)
    for key, wanted in (("apiVersion", "kpt.dev/v1"), ("kind", KPTFILE)):
        if text_at(kptfile, key) != wanted:
            raise PodshedError(f"{name}: `{key}` must be {wanted}.")
    if text_at(kptfile, "metadata", "annotations", "kpt.dev/bfs-rendering") == "true":
        raise PodshedError(f"{name}: podshed renders subpackages first, and has no kpt.dev/bfs-rendering.")
    known = ("apiVersion", "kind", "metadata", "upstream", "upstreamLock", "info", "inventory", "status")
    rest: Map = {key: value for key, value in map_at(kptfile).items() if key not in known}
    return convert(rest, name, _Kptfile).pipeline


def _read(folder: Path, repository: Repository) -> Node:
    file = folder / KPTFILE
    return _without_nulls(read_settings(repository.read(file), repository.name(file)))


def _without_nulls(node: Node, key: str = "") -> Node:
    """To kpt, a field with no value is absent, and such an entry in a map of texts is empty."""
    if isinstance(node, list):
        return [_without_nulls(item) for item in node if not is_null(item)]
    if not isinstance(node, dict):
        return node
    if key in ("configMap", "labels", "annotations"):
        return {name: "" if is_null(value) else value for name, value in node.items()}
    return {name: _without_nulls(value, name) for name, value in node.items() if not is_null(value)}
