"""The flags that the plugin's commands share with kubectl."""

from typing import Annotated, Literal, TypeAlias

import typer

from podshed.cli.shared_flags import with_flags_of
from podshed.plugin.flags import Choice, Connection, DocumentFormat, Format, choose

_OUTPUT = typer.Option("-o", "--output", help="Another format.")
Output: TypeAlias = Annotated[Format | None, _OUTPUT]
DocumentOutput: TypeAlias = Annotated[DocumentFormat | None, _OUTPUT]
HistoryOutput: TypeAlias = Annotated[Literal[Format, "csv"] | None, _OUTPUT]
Selector: TypeAlias = Annotated[
    str | None, typer.Option("-l", "--selector", metavar="SELECTOR", help="The pods with these labels.")
]
DryRun: TypeAlias = Annotated[bool, typer.Option("--dry-run", help="Ask the API server, but change nothing.")]
HomeNamespace: TypeAlias = Annotated[
    str,
    typer.Option(
        "--podshed-namespace",
        envvar="PODSHED_NAMESPACE",
        metavar="NAME",
        help="Where podshed is installed, if its webhook configuration can't be read.",
    ),
]


def _connection(
    namespace: Annotated[
        str | None, typer.Option("-n", "--namespace", metavar="NAME", help="Default: the context's.")
    ] = None,
    context: Annotated[
        str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")
    ] = None,
    kubeconfig: Annotated[
        str | None, typer.Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")
    ] = None,
    as_user: Annotated[str | None, typer.Option("--as", metavar="USER", help="Act as this user.")] = None,
    as_groups: Annotated[
        list[str] | None, typer.Option("--as-group", metavar="GROUP", help="And in this group. Repeatable.")
    ] = None,
) -> Connection:
    from podshed.inputs.lean_imports import import_aiohttp

    import_aiohttp()  # every command with these flags needs it
    return Connection(namespace, context, kubeconfig, as_user, tuple(as_groups or ()))


def _choice(
    pods: Annotated[
        list[str] | None,
        typer.Argument(metavar="POD", help="NAME or pod/NAME, or a workload such as deploy/NAME."),
    ] = None,
    selector: Selector = None,
    all_namespaces: Annotated[
        bool, typer.Option("-A", "--all-namespaces", help="Look in every namespace.")
    ] = False,
) -> Choice:
    return choose(pods or [], selector, all_namespaces=all_namespaces)


with_connection = with_flags_of(_connection)
with_pods = with_flags_of(_choice, _connection)
