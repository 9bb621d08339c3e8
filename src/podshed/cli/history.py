from typing import Annotated, Literal

import typer

from podshed.cli.kubectl_options import AllNamespaces, with_connection
from podshed.errors import UsageError
from podshed.plugin.flags import Connection, choose, read_span


@with_connection
def command(
    connection: Connection,
    pod: Annotated[
        str | None, typer.Argument(metavar="POD", help="NAME or pod/NAME. It may be gone.")
    ] = None,
    all_namespaces: AllNamespaces = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Only pods where something happened since, such as 24h."),
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Only pods that this user entered or did something to.")
    ] = None,
    output: Annotated[
        Literal["json", "yaml", "csv", "wide"] | None, typer.Option("-o", "--output", help="Another format.")
    ] = None,
) -> None:
    """Show who was in which pods, what they changed, and what became of the pods.

    For one pod, show everything in order.
    """
    from podshed.plugin.connection import run
    from podshed.plugin.history.command import Query, show_history

    if user is not None and not user.strip():
        raise UsageError("--user is empty")
    choice = choose([] if pod is None else [pod], all_namespaces=all_namespaces)
    query = Query(choice, None if since is None else read_span(since, "--since"), user)
    run(connection, lambda client: show_history(client, query, output))
