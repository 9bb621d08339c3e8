"""The flags that every long-running command has."""

from typing import Annotated, TypeAlias

import typer

OwnNamespace: TypeAlias = Annotated[
    str, typer.Option(envvar="PODSHED_NAMESPACE", help="The namespace that podshed is installed in.")
]
ProbePort: TypeAlias = Annotated[
    int, typer.Option(envvar="PODSHED_PORT", help="The port of /healthz, /readyz and /metrics.")
]
