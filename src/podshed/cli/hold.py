from typing import Annotated

import typer

from podshed.cli.kubectl_options import OnePod, Output, with_connection
from podshed.plugin.flags import Connection, choose, read_reason, read_span


@with_connection
def command(
    connection: Connection,
    pod: OnePod,
    span: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long, such as 30m or 2h.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever wonders.")],
    output: Output = None,
) -> None:
    """Keep a pod from being evicted, for a while.

    The policy's maxHold limits how long, counted from the pod's first hold.
    """
    from podshed.plugin import edits
    from podshed.plugin.editor import edit_pods

    edit = edits.PlaceHold(read_span(span), read_reason(reason))
    edit_pods(connection, choose([pod]), edit, as_json=bool(output))
