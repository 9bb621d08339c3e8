"""Asks Helm which missing dependencies are switched on, so that the others needn't be fetched.

Each gets a stub in its place, and Helm renders the charts without their own templates.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from podshed.render.helm.dependencies import Missing, attach
from podshed.render.helm.tree import CHART_FILE, Chart, Dependency
from podshed.yamltext.limits import MAX_DEPTH

_TEMPLATE = "templates/podshed-stub.yaml"
_DECIDING_FILES = (CHART_FILE, "requirements.yaml", "values.yaml", _TEMPLATE)


def switched_on(
    top: Chart, candidates: list[Missing], template: Callable[[tuple[str, ...]], bytes]
) -> list[Missing]:
    """Leaves a stub for each candidate. `template` renders `top` with only the files that it is given."""
    stubs = [_stub(missing, number) for number, missing in enumerate(candidates)]
    for missing, stub in zip(candidates, stubs, strict=True):
        attach(missing, stub)
    seen = {int(number) for number in re.findall(rb"(?m)^podshed-stub: ([0-9]+)$", template(_DECIDING_FILES))}
    for missing, stub in zip(candidates, stubs, strict=True):
        # If Helm comes to another decision with all the charts there, nothing may be left out in silence.
        message = json.dumps(
            f"{missing} seemed to be switched off, but isn't. Vendor it.", ensure_ascii=False
        )
        stub.files[_TEMPLATE] = f"{{{{ fail {message} }}}}".encode(errors="replace")
    read_by_others = set(_read_by_others(top, []))
    return [
        each for number, each in enumerate(candidates) if number in seen or each.dependency in read_by_others
    ]


def _stub(missing: Missing, number: int) -> Chart:
    """The real chart's values might switch it on, so the stub's do, unless something overrides them."""
    dependency = missing.dependency
    values: dict[str, Any] = {}
    for path in sorted(dependency.conditions, key=len, reverse=True):
        first, *keys = path.split(".")[:MAX_DEPTH]
        if keys and first in (dependency.called, dependency.name):
            table = values
            for key in keys[:-1]:
                table = table.setdefault(key, {})
            table.setdefault(keys[-1], True)
    about = {"apiVersion": "v2", "name": dependency.name, "version": f"0.0.0-stub.{number}"}
    files = {CHART_FILE: about, "values.yaml": values}
    texts = {name: json.dumps(content) for name, content in files.items()} | {
        _TEMPLATE: f"podshed-stub: {number}\n"
    }
    return Chart(str(missing), {name: text.encode() for name, text in texts.items()})


def _read_by_others(chart: Chart, outer: list[tuple[str, Dependency]]) -> Iterator[Dependency]:
    """The dependencies whose own values can decide another one's condition."""
    paths = outer + [(path, each) for each in chart.dependencies for path in each.conditions]
    for dependency in chart.dependencies:
        inside = [
            (rest, reader)
            for path, reader in paths
            for first, _, rest in [path.partition(".")]
            if first in (dependency.called, dependency.name)
        ]
        # One with the same condition is off with it, since the stub's values didn't decide.
        if any(
            reader not in chart.dependencies or reader.conditions != dependency.conditions
            for _, reader in inside
        ):
            yield dependency
        if dependency.chart:
            yield from _read_by_others(dependency.chart, inside)
