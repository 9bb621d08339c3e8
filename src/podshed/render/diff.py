"""What a step changed, as a unified diff for people to read. It holds no value of a Secret."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict, deque
from collections.abc import Iterator

from podshed.errors import printable
from podshed.render.resources import Resource
from podshed.yamltext.nodes import Map, Node, Plain, at, is_null, list_at, map_at, text_at
from podshed.yamltext.writer import write_documents

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOT_TEXT = re.compile(r"[-+]?\.?[0-9][0-9a-fox_.+-]*|true|false|yes|no|on|off|y|n", re.IGNORECASE)


def step_diff(title: str, before: list[Resource], after: list[Resource]) -> str:
    pairs = _pairs([each.body for each in before], [each.body for each in after])
    lines = [line for old, new in pairs if old is not new for line in _diff(old, new)]
    heading = f"# {title}" if lines else f"# {title}: no change"
    return "".join(f"{printable(line, keep=chr(9))}\n" for line in [heading, *lines])


def _pairs(before: list[Map], after: list[Map]) -> Iterator[tuple[Map, Map]]:
    """An empty map stands for the side on which an object is missing."""
    waiting: dict[str, deque[Map]] = defaultdict(deque)
    for old in before:
        waiting[_label(old)].append(old)
    matched = [(same.popleft() if (same := waiting[_label(new)]) else None, new) for new in after]
    gone: dict[str, list[Map]] = defaultdict(list)
    for same in waiting.values():
        for old in same:
            gone[text_at(old, "kind")].append(old)
    for found, new in matched:
        yield found or _take_renamed(gone[text_at(new, "kind")], new), new
    yield from ((old, {}) for olds in gone.values() for old in olds)


def _take_renamed(candidates: list[Map], new: Map) -> Map:
    """A prefix, a suffix or a namespace changes an object; it doesn't replace it."""
    name = text_at(new, "metadata", "name")
    names = enumerate(text_at(old, "metadata", "name") for old in candidates)
    fitting = [(-len(old), index) for index, old in names if old in name]
    return candidates.pop(min(fitting)[1]) if fitting else {}


def _label(body: Map) -> str:
    place = "/".join(filter(None, (text_at(body, "metadata", key) for key in ("namespace", "name"))))
    return f"{text_at(body, 'kind')} {place}" if body else "/dev/null"


def _diff(old: Map, new: Map) -> Iterator[str]:
    shown = _hidden(old, new, "before"), _hidden(new, old, "after")
    texts = [write_documents([map_at(_canonical(body))]).decode() if body else "" for body in shown]
    before, after = (text.split("\n")[:-1] for text in texts)
    return difflib.unified_diff(before, after, _label(old), _label(new), lineterm="")


def _hidden(node: Node, other: Node | None, side: str) -> Node:
    """As `kubectl diff` does it: one can see that a value changed. A Secret may lie inside another object."""
    if isinstance(node, str):
        return node
    if isinstance(node, list):
        others = dict(enumerate(list_at(other)))
        return [_hidden(item, others.get(index), side) for index, item in enumerate(node)]
    shown = {key: _hidden(value, at(other, key), side) for key, value in node.items()}

    def mask(*keys: str) -> str:
        changed = at(other, *keys) not in (None, at(node, *keys))
        return f"*** ({side})" if changed else "***"

    if text_at(node, "kind") == "Secret":
        for key in {"data", "stringData"} & node.keys():
            values = node[key]
            shown[key] = {name: mask(key, name) for name in values} if isinstance(values, dict) else mask(key)
        if _LAST_APPLIED in (annotations := map_at(shown, "metadata", "annotations")):
            annotations[_LAST_APPLIED] = mask("metadata", "annotations", _LAST_APPLIED)
    return shown


def _canonical(node: Node) -> Node:
    """Tools sort keys and choose their own quotes, which changes nothing."""
    if isinstance(node, dict):
        return {str(key): _canonical(node[key]) for key in sorted(node)}
    if isinstance(node, list):
        return [_canonical(item) for item in node]
    if is_null(node):
        return Plain("null")
    return node if type(node) is Plain and _NOT_TEXT.fullmatch(node) else str(node)
