from typing import Annotated

import typer

from podshed.cli.kubectl_options import AllNamespaces, DryRun, ManyPods, Output, Selector, with_connection
from podshed.errors import UsageError
from podshed.plugin.flags import Connection, choose, read_reason


@with_connection
def command(
    connection: Connection,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It reaches the Event and the Eviction.")],
    pods: ManyPods = None,
    selector: Selector = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="REF", help="The pods that run NAME:TAG, NAME:* or [NAME@]sha256:DIGEST."),
    ] = None,
    all_namespaces: AllNamespaces = False,
    mark_only: Annotated[
        bool, typer.Option("--mark-only", help="Don't evict: for a flaw that a restart won't fix.")
    ] = False,
    dry_run: DryRun = False,
    output: Output = None,
) -> None:
    """Have pods replaced, or only mark them."""
    from podshed.plugin import edits
    from podshed.plugin.editor import edit_pods

    choice = choose(pods or [], selector, image, all_namespaces=all_namespaces)
    if choice.is_everything:
        raise UsageError("say which pods: by name, with -l SELECTOR or with --image REF")
    edit = edits.Taint(read_reason(reason), mark_only)
    edit_pods(connection, choice, edit, dry_run=dry_run, as_json=bool(output))
