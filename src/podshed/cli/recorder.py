from pathlib import Path
from typing import Annotated

import typer

from podshed.cli.service_options import OwnNamespace, ProbePort

# Until the API server has learnt that this replica is leaving, it still sends requests here.
_DRAIN_SECONDS = 3


def command(
    namespace: OwnNamespace = "podshed",
    function_namespace: Annotated[
        str,
        typer.Option(envvar="PODSHED_FUNCTION_NAMESPACE", help="Where a function's own exec is no session."),
    ] = "",
    tls_dir: Annotated[
        Path | None,
        typer.Option(envvar="PODSHED_TLS_DIR", help="Serve tls.crt and tls.key from here, and issue none."),
    ] = None,
    https_port: Annotated[int, typer.Option(envvar="PODSHED_HTTPS_PORT", help="The webhooks' port.")] = 8443,
    port: ProbePort = 8080,
) -> None:
    """Serve the webhooks that mark pods (run by the chart)."""
    from podshed.processes.recorder import Settings, run_recorder
    from podshed.service.running import run_service

    settings = Settings(namespace, function_namespace, tls_dir, https_port, port)
    run_service(run_recorder(settings), drain_seconds=_DRAIN_SECONDS)
