"""Finds one chart in a repository's index.yaml, which can be too large to load whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import yaml
from yaml import events

from podshed.errors import PodshedError
from podshed.yamltext.limits import MAX_DEPTH

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def addresses_in(index: bytes, chart: str, name: str) -> dict[str, str]:
    """The chart's address at each version."""
    entries: dict[str | int, dict[str, str]] = defaultdict(dict)
    try:
        for path, value in _scalars(index):
            if path[:2] == ["entries", chart] and path[3:] in (["version"], ["urls", 0]):
                entries[path[2]][str(path[3])] = value
    except yaml.YAMLError:
        # The parser's words would quote an answer that only the operator's login may see.
        raise PodshedError(f"{name} is not a chart repository's index.") from None
    return {entry["version"]: entry["urls"] for entry in reversed(entries.values()) if len(entry) == 2}


def _scalars(text: bytes) -> Iterator[tuple[list[str | int], str]]:
    """Each value, with the keys and positions that lead to it."""
    path: list[str | int] = []
    wants_key: list[bool] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, events.CollectionStartEvent):
            wants_key.append(isinstance(event, events.MappingStartEvent))
            path.append("" if wants_key[-1] else 0)
            if len(path) > MAX_DEPTH:
                raise yaml.YAMLError
            continue
        if isinstance(event, events.CollectionEndEvent):
            del path[-1], wants_key[-1]
        elif path and wants_key[-1]:
            path[-1], wants_key[-1] = getattr(event, "value", ""), False
            continue
        elif isinstance(event, events.ScalarEvent):
            yield path, event.value
        if path and isinstance(path[-1], int):
            path[-1] += 1
        elif path:
            wants_key[-1] = True
