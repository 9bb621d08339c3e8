"""Kubernetes objects on their way through a pipeline, each with the file that it came from."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from podshed.errors import PodshedError
from podshed.yamltext.nodes import Map, Node, at, is_null, list_at, map_at, text_at

_INTERNAL = "internal.config.kubernetes.io/"
_LEGACY = "config.kubernetes.io/"
LOCAL_CONFIG = f"{_LEGACY}local-config"
LEGACY_ID = "config.k8s.io/id"
KUSTOMIZE_GROUP = "kustomize.config.k8s.io"
_PLACE_KEYS = tuple(prefix + key for prefix in (_LEGACY, _INTERNAL) for key in ("path", "index"))


@dataclass(frozen=True)
class Resource:
    body: Map
    path: str
    index: int = 0
    marks: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Further annotations that only functions see."""

    @property
    def is_local_config(self) -> bool:
        """kpt and Kustomize take any value but this one for yes."""
        return at(self.body, "metadata", "annotations", LOCAL_CONFIG) not in (None, "false")

    def marked(self, marks: Mapping[str, str]) -> Resource:
        return replace(self, marks={**self.marks, **marks})

    def unmarked(self, *keys: str) -> Resource:
        return replace(self, marks={key: value for key, value in self.marks.items() if key not in keys})

    def annotated(self) -> Map:
        """The object as a function gets it."""
        place = {"path": self.path, "index": str(self.index)}
        added = {prefix + key: value for prefix in (_LEGACY, _INTERNAL) for key, value in place.items()}
        # A file's name need not be UTF-8.
        texts: Map = {
            key: text.encode(errors="replace").decode() for key, text in (added | {**self.marks}).items()
        }
        metadata = map_at(self.body, "metadata")
        return self.body | {"metadata": metadata | {"annotations": map_at(metadata, "annotations") | texts}}


def from_file(documents: Iterable[Node], path: str, *, kpt: bool = False) -> list[Resource]:
    """With `kpt`, a list that has a name is one object, and a kustomization needs no `apiVersion`."""
    objects = _objects(documents, path, kpt)
    return [Resource(_stripped(body), path, index) for index, body in enumerate(objects)]


def from_output(
    documents: Iterable[Node],
    source: str,
    before: Iterable[Resource] = (),
    *,
    kpt: bool = False,
    folder: str = "",
) -> list[Resource]:
    """What a program printed. Each object stays where its annotations say; a new one goes in `folder`."""
    known = {resource.path for resource in before}
    next_index: dict[str, int] = {}
    resources = []
    for body in _objects(documents, source, kpt):
        annotations = map_at(body, "metadata", "annotations")
        paths = _paths(body)
        # A function that moves an object may know only one of the two annotations.
        path = min(paths, key=known.__contains__) if paths else posixpath.join(folder, _default_path(body))
        given = text_at(annotations, f"{_INTERNAL}index") or text_at(annotations, f"{_LEGACY}index")
        index = int(given) if given.isdecimal() and len(given) < 10 else next_index.get(path, 0)
        next_index[path] = max(next_index.get(path, 0), index + 1)
        marks = {str(key): text_at(annotations, key) for key in annotations if _is_mark(key)}
        resources.append(Resource(_stripped(body), path, index, marks))
    return resources


def _is_mark(key: str) -> bool:
    return (key.startswith(_INTERNAL) or key == LEGACY_ID) and key not in _PLACE_KEYS


def _paths(body: Map) -> list[str]:
    annotations = map_at(body, "metadata", "annotations")
    return [path for prefix in (_INTERNAL, _LEGACY) if (path := text_at(annotations, f"{prefix}path"))]


def _default_path(body: Map) -> str:
    name = f"{text_at(body, 'kind').lower()}_{text_at(body, 'metadata', 'name')}.yaml"
    namespace = text_at(body, "metadata", "namespace")
    return f"{namespace}/{name}" if namespace else name


def _objects(documents: Iterable[Node], source: str, kpt: bool) -> Iterator[Map]:
    for number, document in enumerate(documents, 1):
        if is_null(document) or document == {}:
            continue
        if not isinstance(document, dict):
            raise PodshedError(
                f"{source}: entry {number} is not a Kubernetes object: {str(document)[:80]!r}."
            )
        items, kind = document.get("items"), text_at(document, "kind")
        whole = kpt and kind != "ResourceList" and text_at(document, "metadata", "name")
        if kind.endswith("List") and items is not None and not whole:
            if not isinstance(items, list) and not is_null(items):
                raise PodshedError(f"{source}: `items` must be a list.")
            yield from _objects(list_at(items), source, kpt)
            continue
        for key in ("apiVersion", "kind"):
            if not text_at(document, key) and not (kpt and _is_kustomization(document, source)):
                raise PodshedError(f"{source}: entry {number} has no `{key}`, so it is no Kubernetes object.")
        for keys in (["metadata"], ["metadata", "annotations"]):
            if not isinstance(found := at(document, *keys), dict) and not is_null(found):
                raise PodshedError(f"{source}: `{'.'.join(keys)}` of entry {number} must be a map.")
        yield document


def _is_kustomization(body: Map, source: str) -> bool:
    names = {posixpath.basename(path) for path in (source, *_paths(body))}
    return (
        bool(names & {"kustomization.yaml", "kustomization.yml"})
        or text_at(body, "kind") == "Kustomization"
        or text_at(body, "apiVersion").startswith(KUSTOMIZE_GROUP)
    )


def _stripped(body: Map) -> Map:
    annotations = map_at(body, "metadata", "annotations")
    kept: Map = {
        key: value for key, value in annotations.items() if key not in _PLACE_KEYS and not _is_mark(key)
    }
    if len(kept) == len(annotations):
        return body
    metadata = map_at(body, "metadata") | {"annotations": kept}
    if not kept:
        del metadata["annotations"]
    stripped = body | {"metadata": metadata}
    if not metadata:
        del stripped["metadata"]
    return stripped
