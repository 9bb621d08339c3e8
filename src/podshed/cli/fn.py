"""`podshed fn`: containerized KRM functions without Docker."""

import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from podshed.cli.broker_options import BrokerFlags, LastingBrokerFlags
from podshed.cli.numbers import port_number
from podshed.cli.shared_flags import with_flags_of
from podshed.errors import PodshedError
from podshed.functions.protocol.calls import CallFailed

if TYPE_CHECKING:
    from podshed.functions.broker.settings import Settings

app = typer.Typer(help="Run containerized KRM functions in single-use pods.", no_args_is_help=True)


@app.command(context_settings={"allow_interspersed_args": False})
@with_flags_of(BrokerFlags)
def run(
    flags: BrokerFlags,
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    runtime: Annotated[
        Literal["pods", "podman", "docker"], typer.Option(help="Where functions run.")
    ] = "pods",
    kube_context: Annotated[
        str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")
    ] = None,
) -> None:
    """Run COMMAND, such as kustomize or kpt, with a `docker` that uses pods.

    Calls go to $PODSHED_BROKER if it is set. Otherwise a broker of its own serves them, which by default
    allows the network, any variable and any mount.

    \b
    Examples:
      podshed fn run -- kustomize build --enable-alpha-plugins .
      podshed fn run -- kpt fn render .
    """
    from podshed.functions.child import run_child
    from podshed.functions.runner import open_runner

    def settings() -> "Settings":
        try:
            return flags.settings()
        except PodshedError as error:
            raise CallFailed(str(error)) from error

    if os.environ.get("PODSHED_BROKER"):
        _refuse_flags(context)
    with open_runner(settings, expects_calls=True, runtime=runtime, context=kube_context) as runner:
        env = runner.environment(os.environ) | {"PODSHED_BROKER": runner.caller.socket}
        code = run_child(command, env)
    raise typer.Exit(code)


def _refuse_flags(context: typer.Context) -> None:
    for name in (field.name for field in fields(BrokerFlags)):
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE":
            raise CallFailed(
                f"--{name.replace('_', '-')} would have no effect: the broker at $PODSHED_BROKER has its own "
                "settings. Give it to that broker, or unset PODSHED_BROKER."
            )


@app.command()
@with_flags_of(LastingBrokerFlags)
def broker(
    flags: LastingBrokerFlags,
    socket: Annotated[Path, typer.Option(envvar="PODSHED_SOCKET", metavar="PATH", help="Where to listen.")],
    port: Annotated[int | None, port_number("PODSHED_PORT", "Serve probes and metrics.", least=1)] = None,
) -> None:
    """Serve calls on a socket, from a pool of started pods.

    By default it allows no network, no root, no bare -e NAME and no bind mount.

    \b
    Examples:
      podshed fn broker --socket /run/podshed/broker.sock --warm registry.example/set-team:1
    """
    from podshed.functions.broker.daemon import run_broker
    from podshed.service.lifecycle import run_service

    run_service(run_broker(socket, flags.settings(), port))


@app.command()
def shim(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write DIR/docker, a stand-in that calls the broker at $PODSHED_BROKER.

    \b
    Examples:
      podshed fn shim ./bin
    """
    from podshed.functions.docker.shim import write_shim

    write_shim(folder)
