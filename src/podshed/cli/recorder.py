from pathlib import Path
from typing import Annotated

import typer

from podshed.cli.numbers import port_number
from podshed.cli.service_options import OwnNamespace, ProbePort, ServedNamespaces, listed

# Until the API server has learnt that this replica is leaving, it still sends requests here.
_DRAIN_SECONDS = 5


def command(
    namespace: OwnNamespace = "podshed",
    namespaces: ServedNamespaces = "",
    function_namespace: Annotated[
        str,
        typer.Option(envvar="PODSHED_FUNCTION_NAMESPACE", help="Where a function's own exec is no session."),
    ] = "",
    tls_dir: Annotated[
        Path | None,
        typer.Option(envvar="PODSHED_TLS_DIR", help="Serve tls.crt and tls.key from here, and issue none."),
    ] = None,
    client_ca: Annotated[
        str,
        typer.Option(
            envvar="PODSHED_CLIENT_CA", help="PEM text of the CA that a webhook's caller must have."
        ),
    ] = "",
    audit_token_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="PODSHED_AUDIT_TOKEN_DIR", help="Each file here is a token for sending to /audit."
        ),
    ] = None,
    argocd_namespace: Annotated[
        str, typer.Option(envvar="PODSHED_ARGOCD_NAMESPACE", help="Follow argocd-server's log here.")
    ] = "",
    argocd_selector: Annotated[
        str, typer.Option(envvar="PODSHED_ARGOCD_SELECTOR", help="The labels of argocd-server's pods.")
    ] = "app.kubernetes.io/name=argocd-server",
    argocd_users: Annotated[
        str,
        typer.Option(
            envvar="PODSHED_ARGOCD_USERS", help="Comma-separated globs of the users Argo CD execs as."
        ),
    ] = "",
    argocd_kubeconfig: Annotated[
        Path | None,
        typer.Option(
            envvar="PODSHED_ARGOCD_KUBECONFIG", help="For the cluster that Argo CD runs in, if another."
        ),
    ] = None,
    entered_namespaces: Annotated[str, typer.Option(envvar="PODSHED_ENTERED_NAMESPACES", hidden=True)] = "",
    https_port: Annotated[int, port_number("PODSHED_HTTPS_PORT", "The webhooks' port.")] = 8443,
    port: ProbePort = 8080,
) -> None:
    """Serve the webhooks that mark pods, and take audit records (run by the chart)."""
    from podshed.inputs.lean_imports import import_for_a_service

    import_for_a_service()

    from podshed.recorder.main import Settings, run_recorder
    from podshed.service.lifecycle import run_service
    from podshed.sessions.argocd.terminals import ArgoCD

    argocd = ArgoCD(argocd_namespace, argocd_selector, listed(argocd_users), argocd_kubeconfig)
    settings = Settings(
        namespace=namespace,
        namespaces=listed(namespaces),
        entered_namespaces=listed(entered_namespaces),
        function_namespace=function_namespace,
        tls_dir=tls_dir,
        client_ca=client_ca,
        audit_token_dir=audit_token_dir,
        argocd=argocd if argocd_namespace else None,
        https_port=https_port,
        port=port,
    )
    run_service(run_recorder(settings), drain_seconds=_DRAIN_SECONDS)
