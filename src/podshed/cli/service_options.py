"""The flags that long-running commands share."""

from typing import Annotated, TypeAlias

import typer

from podshed.cli.numbers import port_number

OwnNamespace: TypeAlias = Annotated[
    str, typer.Option(envvar="PODSHED_NAMESPACE", help="The namespace that podshed is installed in.")
]
ServedNamespaces: TypeAlias = Annotated[
    str, typer.Option(envvar="PODSHED_NAMESPACES", help="Comma-separated namespaces to serve. Default: all.")
]
ProbePort: TypeAlias = Annotated[
    int, port_number("PODSHED_PORT", "The port of /healthz, /readyz and /metrics.")
]


def listed(text: str) -> tuple[str, ...]:
    """The distinct items of a comma-separated flag."""
    return tuple(dict.fromkeys(item.strip() for item in text.split(",") if item.strip()))
