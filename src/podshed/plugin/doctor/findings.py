"""What a check comes back with."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import msgspec

Result: TypeAlias = Literal["ok", "warning", "failed", "off", "unchecked"]

REINSTALL = "Apply the chart again: `helm upgrade` (in Helm 4 with --force-conflicts), or a sync."


class Finding(msgspec.Struct, frozen=True):
    result: Result
    message: str
    fix: str | None = None


def read_logs(home: str, component: str) -> str:
    return f"`kubectl -n {home} logs -l app.kubernetes.io/component={component}`"


def some_of(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
