"""An Application's `images`, which mean what they mean to `kustomize edit set image`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from podshed.errors import PodshedError
from podshed.render.steps.kustomizations import values_of
from podshed.yamltext.nodes import Map, Node, is_null, list_at, map_at, text_at

_KEEP = "*"
_TAG_AND_DIGEST = r"(:[a-zA-Z0-9_.{}-]*)?(@sha256:[a-zA-Z0-9_.{}-]*)?\Z"


@dataclass(frozen=True)
class Image:
    name: str
    changes: dict[str, str]
    """`newName`, `newTag` and `digest`. Any may be empty, or `*` to keep what the kustomization has."""
    pattern: re.Pattern[str]

    def applied_to(self, reference: str) -> str:
        if not self.pattern.search(reference):
            return reference
        name, tag, digest = _split(reference)
        new_name, new_tag, new_digest = ("" if each == _KEEP else each for each in self.changes.values())
        if new_tag or new_digest:
            tag, digest = new_tag, new_digest
        return (new_name or name) + (tag and f":{tag}") + (digest and f"@{digest}")


def parse_images(entries: Iterable[str]) -> list[Image]:
    """In the order in which they apply. Of two entries for one name, the last counts."""
    images = {image.name: image for image in map(_parse, entries)}
    return [images[name] for name in sorted(images)]


def set_in_kustomization(images: list[Image], kustomization: Map) -> None:
    entries: dict[str, Node] = {}
    for key in ("images", "imagetags"):
        for listed in values_of(kustomization, key):
            if not isinstance(listed, list) and not is_null(listed):
                raise PodshedError("`images` in the kustomization must be a list.")
            for entry in list_at(listed):
                entries.setdefault(text_at(_field(entry, "name")), entry)
    for image in images:
        before = entries.get(image.name, {})
        fields = {key: _field(before, key) if new == _KEEP else new for key, new in image.changes.items()}
        entries[image.name] = {key: value for key, value in [("name", image.name), *fields.items()] if value}
    for key in [key for key in kustomization if key.casefold() in ("images", "imagetags")]:
        del kustomization[key]
    kustomization["images"] = [entries[name] for name in sorted(entries)]


def set_in_resource(images: list[Image], body: Map) -> Map:
    """In the fields that Kustomize knows by itself. All else stays as it was written."""
    if text_at(body, "kind") == "CustomResourceDefinition":
        return body
    changed: Node = body
    for image in images:
        changed = _in_containers(changed, image)
        for pod in (("spec",), ("spec", "template", "spec")):
            changed = _at_path(changed, (*pod, "volumes", "image", "reference"), image)
    return map_at(changed)


def _in_containers(node: Node, image: Image) -> Node:
    if isinstance(node, list):
        return [_in_containers(item, image) for item in node]
    if not isinstance(node, dict):
        return node
    changed: Map = {key: _in_containers(value, image) for key, value in node.items()}
    for key in ("containers", "initContainers"):
        if isinstance(changed.get(key), list):
            changed[key] = _at_path(changed[key], ("image",), image)
    return changed


def _at_path(node: Node, path: tuple[str, ...], image: Image) -> Node:
    if isinstance(node, list):
        return [_at_path(item, path, image) for item in node]
    if isinstance(node, dict):
        return (
            node | {path[0]: _at_path(node[path[0]], path[1:], image)} if path and path[0] in node else node
        )
    changed = node if path or is_null(node) else image.applied_to(node)
    return node if changed == node else changed


def _parse(entry: str) -> Image:
    key, _, value = entry.partition("=") if "=" in entry else ("", "", entry)
    name, tag, digest = _split(value)
    try:
        # Kustomize takes the name as a regular expression.
        pattern = re.compile(f"^{key or name}{_TAG_AND_DIGEST}")
    except (re.error, OverflowError):
        pattern = None
    if pattern is None or name == entry or not (key or name):
        raise PodshedError(
            f"{entry!r} in `images` must be NAME:TAG, NAME@DIGEST or NAME=NEW_NAME[:TAG][@DIGEST]."
        )
    return Image(key or name, {"newName": name if key else "", "newTag": tag, "digest": digest}, pattern)


def _split(reference: str) -> tuple[str, str, str]:
    """Name, tag and digest. A colon before the first slash belongs to the host's port."""
    start = max(reference.find("/"), 0)
    rest, _, digest = reference[start:].partition("@")
    name, _, tag = rest.partition(":")
    return reference[:start] + name, tag, digest


def _field(entry: Node, key: str) -> Node:
    return next(iter(values_of(map_at(entry), key.casefold())), "")
