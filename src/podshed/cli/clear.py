from typing import Annotated

import typer

from podshed.cli.kubectl_options import AllNamespaces, DryRun, ManyPods, Output, Selector, with_connection
from podshed.errors import UsageError
from podshed.plugin.flags import Connection, choose, read_reason


@with_connection
def command(
    connection: Connection,
    pods: ManyPods = None,
    selector: Selector = None,
    all_namespaces: AllNamespaces = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the pod's history.")] = None,
    dry_run: DryRun = False,
    output: Output = None,
) -> None:
    """Remove all marks from pods, to undo a mistake.

    This needs the ClusterRole podshed-admin.
    """
    from podshed.plugin import edits
    from podshed.plugin.editor import edit_pods

    choice = choose(pods or [], selector, all_namespaces=all_namespaces)
    if choice.is_everything:
        raise UsageError("say which pods: by name or with -l SELECTOR")
    edit = edits.Clear("" if reason is None else read_reason(reason))
    edit_pods(connection, choice, edit, dry_run=dry_run, as_json=bool(output))
