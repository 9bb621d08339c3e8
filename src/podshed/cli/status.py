from typing import Annotated

import typer

from podshed.cli.kubectl_options import AllNamespaces, HomeNamespace, Output, Selector, with_connection
from podshed.plugin.flags import DEFAULT_HOME, Connection, choose


@with_connection
def command(
    connection: Connection,
    pod: Annotated[str | None, typer.Argument(metavar="POD", help="NAME or pod/NAME.")] = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    watch: Annotated[bool, typer.Option("-w", "--watch", help="Then print each change.")] = False,
    output: Output = None,
    home: HomeNamespace = DEFAULT_HOME,
) -> None:
    """Show the marked pods, and what happens to them next.

    For one pod, show its sessions too.
    """
    from podshed.plugin.connection import run
    from podshed.plugin.status import show_status, watch_status

    choice = choose([] if pod is None else [pod], selector, all_namespaces=all_namespaces)
    show = watch_status if watch else show_status
    run(connection, lambda client: show(client, choice, home, as_json=bool(output)))
