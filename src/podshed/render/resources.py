"""Kubernetes objects on their way through a pipeline, each with the file that it came from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from podshed.errors import PodshedError
from podshed.yamltext.nodes import DoubleQuoted, Map, Node, at, is_null, list_at, map_at, text_at

_INTERNAL = "internal.config.kubernetes.io/"
_LEGACY = "config.kubernetes.io/"
_LEGACY_KEYS = (f"{_LEGACY}path", f"{_LEGACY}index", "config.k8s.io/id")


@dataclass(frozen=True)
class Resource:
    body: Map
    path: str
    index: int = 0

    @property
    def is_local_config(self) -> bool:
        return text_at(self.body, "metadata", "annotations", f"{_LEGACY}local-config").lower() == "true"

    def annotated(self) -> Map:
        """The object as a function gets it."""
        path = self.path.encode(errors="replace").decode()  # A file's name need not be UTF-8.
        place = {"path": path, "index": DoubleQuoted(self.index)}
        added: Map = {prefix + key: value for prefix in (_LEGACY, _INTERNAL) for key, value in place.items()}
        metadata = map_at(self.body, "metadata")
        return self.body | {"metadata": metadata | {"annotations": map_at(metadata, "annotations") | added}}


def from_file(documents: Iterable[Node], path: str) -> list[Resource]:
    return [Resource(_stripped(body), path, index) for index, body in enumerate(_objects(documents, path))]


def from_output(documents: Iterable[Node], source: str, before: Iterable[Resource] = ()) -> list[Resource]:
    """What a program printed. Each object stays where its annotations say; a new one gets a file."""
    known = {resource.path for resource in before}
    next_index: dict[str, int] = {}
    resources = []
    for body in _objects(documents, source):
        annotations = map_at(body, "metadata", "annotations")
        paths = [path for prefix in (_INTERNAL, _LEGACY) if (path := text_at(annotations, f"{prefix}path"))]
        # A function that moves an object may know only one of the two annotations.
        path = min(paths, key=known.__contains__) if paths else _default_path(body)
        given = text_at(annotations, f"{_INTERNAL}index") or text_at(annotations, f"{_LEGACY}index")
        index = int(given) if given.isdecimal() and len(given) < 10 else next_index.get(path, 0)
        next_index[path] = max(next_index.get(path, 0), index + 1)
        resources.append(Resource(_stripped(body), path, index))
    return resources


def _default_path(body: Map) -> str:
    name = f"{text_at(body, 'kind').lower()}_{text_at(body, 'metadata', 'name')}.yaml"
    namespace = text_at(body, "metadata", "namespace")
    return f"{namespace}/{name}" if namespace else name


def _objects(documents: Iterable[Node], source: str) -> Iterator[Map]:
    for number, document in enumerate(documents, 1):
        if is_null(document) or document == {}:
            continue
        if not isinstance(document, dict):
            raise PodshedError(
                f"{source}: entry {number} is not a Kubernetes object: {str(document)[:80]!r}."
            )
        items = document.get("items")
        if text_at(document, "kind").endswith("List") and items is not None:
            if not isinstance(items, list) and not is_null(items):
                raise PodshedError(f"{source}: `items` must be a list.")
            yield from _objects(list_at(items), source)
            continue
        for key in ("apiVersion", "kind"):
            if not text_at(document, key):
                raise PodshedError(f"{source}: entry {number} has no `{key}`, so it is no Kubernetes object.")
        for keys in (["metadata"], ["metadata", "annotations"]):
            if not isinstance(found := at(document, *keys), dict) and not is_null(found):
                raise PodshedError(f"{source}: `{'.'.join(keys)}` of entry {number} must be a map.")
        yield document


def _stripped(body: Map) -> Map:
    annotations = map_at(body, "metadata", "annotations")
    kept: Map = {
        key: value
        for key, value in annotations.items()
        if not key.startswith(_INTERNAL) and key not in _LEGACY_KEYS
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
