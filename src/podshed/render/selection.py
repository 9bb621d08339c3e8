"""Which resources a function gets, and how its output joins the others. The rules are kpt's."""

from __future__ import annotations

from collections.abc import Callable

from podshed.render.pipeline import Function, Selector
from podshed.render.resources import Resource
from podshed.yamltext.nodes import Map, at, map_at, text_at

# It lets a resource find its place again, whatever the function renames.
SELECTION_ID = "internal.config.kubernetes.io/kpt-resource-id"


def is_selected(resource: Resource, function: Function) -> bool:
    """An empty selector matches everything, and an empty exclusion nothing."""
    body = resource.annotated()
    wanted = not function.selectors or any(_matches(each, body) for each in function.selectors)
    return wanted and not any(each != Selector() and _matches(each, body) for each in function.exclude)


def transform_selected(
    resources: list[Resource], function: Function, transform: Callable[[list[Resource]], list[Resource]]
) -> list[Resource]:
    """Every resource keeps its place, and new ones come last. `transform` runs even on nothing."""
    if not function.selectors and not function.exclude:
        return transform(resources)
    numbered = {str(number): resource for number, resource in enumerate(resources)}
    selected = {number: each for number, each in numbered.items() if is_selected(each, function)}
    returned: dict[str, list[Resource]] = {number: [] for number in selected}
    added: list[Resource] = []
    for each in transform([each.marked({SELECTION_ID: number}) for number, each in selected.items()]):
        returned.get(each.marks.get(SELECTION_ID, ""), added).append(each.unmarked(SELECTION_ID))
    return [each for number, old in numbered.items() for each in returned.get(number, [old])] + added


def _matches(selector: Selector, body: Map) -> bool:
    metadata = map_at(body, "metadata")
    fields = [
        (selector.api_version, text_at(body, "apiVersion")),
        (selector.kind, text_at(body, "kind")),
        (selector.name, text_at(metadata, "name")),
        (selector.namespace, text_at(metadata, "namespace")),
    ]
    return (
        all(wanted in ("", actual) for wanted, actual in fields)
        and all(at(metadata, "labels", key) == value for key, value in selector.labels.items())
        and all(at(metadata, "annotations", key) == value for key, value in selector.annotations.items())
    )
