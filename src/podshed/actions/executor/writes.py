"""What to send for one document, such that sending it is known afterwards.

Each write leaves a mark in an annotation, in the same request as the change. An executor that takes over
from a killed one finds the mark, and doesn't write again.
"""

import hashlib

from podshed.actions.spec import reference_to
from podshed.errors import PodshedError
from podshed.kube.objects import Json, Metadata
from podshed.kube.resources import Resource

MANAGER = "podshed-action"
MARKS = "action.podshed.dev/changed-by"
# Other actions may change the object while this one still waits for it.
_MARKS_KEPT = 10
_NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_ANNOTATIONS = "/metadata/annotations"


def marks_on(found: Json | None) -> list[str]:
    text = _annotations(found).get(MARKS, "")
    return text.split(",") if text else []


def generated_names(prefix: str, mark: str) -> list[str]:
    """Names like the API server's, but the same for every executor of an action. Later ones are spares."""
    digest = hashlib.sha256(mark.encode()).digest()
    letters = "".join(_NAME_ALPHABET[byte % len(_NAME_ALPHABET)] for byte in digest)
    return [prefix[:58] + letters[start : start + 5] for start in (0, 5, 10)]


def owned(document: Json, resource: Resource, namespace: str, owner: Metadata) -> Json:
    if not resource.namespaced:
        raise PodshedError(f"setOwnerReference can't be used on a {resource.kind}, which has no namespace")
    if namespace != owner.namespace:
        raise PodshedError(
            f"setOwnerReference can't be used on a {resource.kind} in namespace {namespace}: "
            "Kubernetes would collect an object whose owner is in another namespace"
        )
    others = document["metadata"].get("ownerReferences") or []
    return with_metadata(document, ownerReferences=[*others, reference_to(owner)])


def with_metadata(document: Json, **fields: object) -> Json:
    return {**document, "metadata": {**document["metadata"], **fields}}


def marked(document: Json, current: Json | None, mark: str, *, merging: bool = False) -> Json:
    """The write is conditional on `current`, so of two executors that both saw no mark, one is refused."""
    annotations = document["metadata"].get("annotations", {})
    if annotations is None:
        annotations = dict.fromkeys(_annotations(current)) if merging else {}
    body = with_metadata(document, annotations={**annotations, MARKS: _with_mark(current, mark)})
    if current is None:
        return body
    return with_metadata(body, resourceVersion=_expected_version(document, current))


def marked_operations(document: Json, current: Json, mark: str) -> list[Json]:
    """The same as `marked`, for a JSON patch."""
    has_annotations = bool(_annotations(current))
    for operation in document["patch"]:
        if operation.get("path") == _ANNOTATIONS and operation.get("op") != "test":
            has_annotations = operation.get("op") != "remove"
    marks = _with_mark(current, mark)
    return [
        *document["patch"],
        {"op": "add", "path": f"{_ANNOTATIONS}/{MARKS.replace('/', '~1')}", "value": marks}
        if has_annotations
        else {"op": "add", "path": _ANNOTATIONS, "value": {MARKS: marks}},
        {"op": "add", "path": "/metadata/resourceVersion", "value": _expected_version(document, current)},
    ]


def _annotations(found: Json | None) -> dict[str, str]:
    return (found["metadata"].get("annotations") or {}) if found else {}


def _with_mark(current: Json | None, mark: str) -> str:
    return ",".join([*marks_on(current), mark][-_MARKS_KEPT:])


def _expected_version(document: Json, current: Json) -> object:
    return document["metadata"].get("resourceVersion") or current["metadata"].get("resourceVersion")
