"""A spec, parsed and checked. What can be refused without a cluster is refused here, before any change."""

from dataclasses import dataclass
from typing import Any

from podshed.actions.executor.conditions import Conditions, parse_condition
from podshed.actions.executor.outputs import Reader, parse_outputs
from podshed.actions.spec import Action, Spec
from podshed.errors import PodshedError
from podshed.yamltext.values import read_values

_WRITES_WHOLE_OBJECTS = ("create", "apply", "replace")


@dataclass(frozen=True)
class Task:
    documents: tuple[dict[str, Any], ...]
    conditions: Conditions
    outputs: tuple[Reader, ...]
    timeout_seconds: float


def parse_task(action: Action) -> Task:
    spec = action.spec
    _check_combination(action)
    conditions = Conditions(
        parse_condition(spec.success_condition, "successCondition"),
        parse_condition(spec.failure_condition, "failureCondition"),
    )
    documents = _unwrap_lists(read_values(spec.manifest.encode(), "the manifest"))
    if not documents:
        raise PodshedError("the manifest is empty")
    for number, document in enumerate(documents, 1):
        if problem := _problem_with(document, spec):
            place = f"document {number} of the manifest" if len(documents) > 1 else "the manifest"
            raise PodshedError(f"{place} {problem}")
    if not (seconds := spec.time_allowed.total_seconds()):
        raise PodshedError("timeout must be above zero")
    return Task(tuple(documents), conditions, parse_outputs(spec.outputs), seconds)


def _check_combination(action: Action) -> None:
    """The CRD has the same rules, but a file never meets them."""
    spec = action.spec
    if spec.merge_strategy and spec.action != "patch":
        raise PodshedError("mergeStrategy is only for action patch")
    if spec.action == "delete" and (spec.success_condition or spec.failure_condition or spec.outputs):
        raise PodshedError("action delete waits until the object is gone, and takes no conditions or outputs")
    if spec.set_owner_reference and spec.action not in _WRITES_WHOLE_OBJECTS:
        raise PodshedError("setOwnerReference is only for the actions create, apply and replace")
    if spec.set_owner_reference and not action.metadata.uid:
        raise PodshedError(
            "setOwnerReference needs a ResourceAction in the cluster. A file can own nothing, "
            "so Kubernetes would collect the object at once."
        )


def _unwrap_lists(documents: list[Any]) -> list[Any]:
    unwrapped: list[Any] = []
    for document in documents:
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        unwrapped += document["items"] if is_list and isinstance(document.get("items"), list) else [document]
    return unwrapped


def _problem_with(document: Any, spec: Spec) -> str | None:
    if spec.merge_strategy == "json" and not _has_operations(document):
        return "needs apiVersion, kind and metadata.name, and the JSON patch's operations under `patch`"
    if not isinstance(document, dict):
        return "is not a Kubernetes object"
    for key in ("apiVersion", "kind"):
        if not isinstance(document.get(key), str) or not document[key]:
            return f"has no {key}"
    metadata = document.setdefault("metadata", {})
    if not isinstance(metadata, dict):
        return "has a metadata that is not a map"
    for key in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(key), str | None):
            return f"has a metadata.{key} that is not text. Put it in quotes."
    if not isinstance(metadata.get("annotations"), dict | None):
        return "has metadata.annotations that are not a map"
    if not isinstance(metadata.get("ownerReferences"), list | None):
        return "has metadata.ownerReferences that are not a list"
    if not metadata.get("name") and spec.action != "create":
        return "has no metadata.name. Only action create takes a generateName."
    return None


def _has_operations(document: Any) -> bool:
    operations = document.get("patch") if isinstance(document, dict) else None
    return isinstance(operations, list) and all(isinstance(operation, dict) for operation in operations)
