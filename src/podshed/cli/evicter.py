from pathlib import Path
from typing import Annotated

import typer

from podshed.cli.service_options import OwnNamespace, ProbePort, ServedNamespaces, listed


def command(
    namespace: OwnNamespace = "podshed",
    namespaces: ServedNamespaces = "",
    settle: Annotated[
        str,
        typer.Option(
            envvar="PODSHED_SETTLE", help="How long an admitted session may take to reach its node."
        ),
    ] = "35s",
    verify_kubelets: Annotated[
        bool,
        typer.Option(envvar="PODSHED_VERIFY_KUBELETS", help="Check kubelets against the cluster's CA."),
    ] = False,
    node: Annotated[
        str,
        typer.Option(envvar="PODSHED_NODE", help="A node whose kubelet is always tried, for `doctor`."),
    ] = "",
    port: ProbePort = 8080,
    # The chart sets these along with the admission policy that pins them, so they are not public.
    witness_image: Annotated[str, typer.Option(envvar="PODSHED_WITNESS_IMAGE", hidden=True)] = "",
    witness_script: Annotated[str, typer.Option(envvar="PODSHED_WITNESS_SCRIPT", hidden=True)] = "",
    witness_notice: Annotated[bool, typer.Option(envvar="PODSHED_WITNESS_NOTICE", hidden=True)] = False,
    # And these along with the CRD, its rights and the Secrets' mounts.
    keep_for: Annotated[str, typer.Option(envvar="PODSHED_HISTORY_KEEP_FOR", hidden=True)] = "",
    max_records: Annotated[int, typer.Option(envvar="PODSHED_HISTORY_MAX_RECORDS", hidden=True)] = 10_000,
    notify: Annotated[str, typer.Option(envvar="PODSHED_NOTIFY", hidden=True)] = "",
    stand_down: Annotated[
        bool,
        typer.Option(
            "--stand-down",
            envvar="PODSHED_STAND_DOWN",
            help="Before uninstalling: stop the leader, undo replacements that are under way, and exit.",
        ),
    ] = False,
) -> None:
    """Close sessions and evict due pods (run by the chart)."""
    from podshed.inputs.lean_imports import import_for_a_service

    import_for_a_service()

    from podshed.evicter.main import Settings, run_evicter
    from podshed.evicter.stand_down import run_stand_down
    from podshed.history.notify.receivers import read_receivers
    from podshed.history.retention import Retention
    from podshed.inputs.times import parse_duration
    from podshed.service.lifecycle import run_service
    from podshed.sessions.witness.container import WitnessSettings

    settle_time = parse_duration(settle, "--settle")
    witness = WitnessSettings(witness_image, witness_script, witness_notice) if witness_image else None
    retention = Retention(parse_duration(keep_for, "history.keepFor"), max_records) if keep_for else None
    receivers = read_receivers(notify, Path("/etc/podshed/notify"))
    settings = Settings(
        namespace, listed(namespaces), settle_time, verify_kubelets, node, port, witness, retention, receivers
    )
    run_service(run_stand_down(settings) if stand_down else run_evicter(settings))
