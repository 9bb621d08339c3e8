"""A manifest's documents, checked, and each with the conditions that are about it."""

from dataclasses import dataclass
from typing import Any

from podshed.actions.executor.conditions import Conditions, parse_conditions
from podshed.actions.executor.objects import objects_in
from podshed.actions.spec import Spec, WaitFor
from podshed.errors import PodshedError
from podshed.kube.objects import Json
from podshed.yamltext.values import read_values


@dataclass(frozen=True)
class Manifest:
    documents: tuple[Json, ...]
    conditions: tuple[Conditions, ...]
    """One for each document."""
    warnings: tuple[str, ...]


def parse_manifest(data: bytes, spec: Spec) -> Manifest:
    documents = _unwrap_lists(read_values(data, "the manifest"))
    if not documents:
        raise PodshedError("the manifest is empty")
    for number, document in enumerate(documents, 1):
        if problem := _problem_with(document, spec):
            place = f"document {number} of the manifest" if len(documents) > 1 else "the manifest"
            raise PodshedError(f"{place} {problem}")
    own = parse_conditions(spec.success_condition, spec.failure_condition)
    conditions = [Conditions()] * (len(documents) - 1) + [own]
    for number, entry in enumerate(spec.wait_for):
        place = f"waitFor[{number}]"
        if not (added := parse_conditions(entry.success_condition, entry.failure_condition, f"{place}.")):
            raise PodshedError(f"{place} needs a successCondition or a failureCondition")
        if not (chosen := [index for index, each in enumerate(documents) if _is_meant(each, entry)]):
            raise PodshedError(f"{place} fits no document. The manifest has {_listed(documents)}")
        for index in chosen:
            conditions[index] += added
    return Manifest(tuple(documents), tuple(conditions), _warnings(documents, conditions) if own else ())


def _is_meant(document: Json, entry: WaitFor) -> bool:
    return entry.kind in ("", document["kind"]) and entry.name in ("", _name_of(document))


def _warnings(documents: list[Json], conditions: list[Conditions]) -> tuple[str, ...]:
    """Conditions that would suit an earlier document just as well were likely meant for it too."""
    alike = [
        document
        for document, own in zip(documents, conditions, strict=True)
        if not own and document["kind"] == documents[-1]["kind"]
    ]
    advice = "conditions are about the last document alone. Use waitFor"
    return (f"nothing checks how {_listed(alike)} turned out, because {advice}",) if alike else ()


def _name_of(document: Json) -> str:
    return str(document["metadata"].get("name") or document["metadata"].get("generateName") or "")


def _listed(documents: list[Json]) -> str:
    names = [f"{each['kind']} {_name_of(each)}".strip() for each in documents]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _unwrap_lists(documents: list[Any]) -> list[Any]:
    unwrapped: list[Any] = []
    for document in documents:
        has_items = isinstance(document, dict) and isinstance(document.get("items"), list)
        unwrapped += objects_in(document) if has_items else [document]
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
    if spec.selector:
        return "has a name, but the action has a selector. Give one of them." if _name_of(document) else None
    if not metadata.get("name") and spec.action != "create":
        return "has no metadata.name. Only action create takes a generateName, and get and delete a selector."
    return None


def _has_operations(document: Any) -> bool:
    operations = document.get("patch") if isinstance(document, dict) else None
    return isinstance(operations, list) and all(isinstance(operation, dict) for operation in operations)
