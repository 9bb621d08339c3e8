"""`podshed fn`: containerized KRM functions without Docker."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from podshed.cli.sharing import with_flags_of
from podshed.errors import PodshedError
from podshed.functions.calls import CallFailed
from podshed.functions.settings import HELPER_IMAGE, VARIABLES, read_settings

app = typer.Typer(help="Run containerized KRM functions in single-use pods.", no_args_is_help=True)


def _flag(name: str, metavar: str | None, text: str, *spellings: str) -> Any:
    flag = name.replace("_", "-")
    spelling = f"--{flag}" if metavar else f"--{flag}/--no-{flag}"
    return typer.Option(spelling, *spellings, envvar=VARIABLES[name], metavar=metavar, help=text)


Text = str | None
Texts = list[str] | None
Switch = bool | None
Flags = dict[str, Any]


def _broker_flags(
    namespace: Annotated[
        Text, _flag("namespace", "NAME", "Where pods run. Default: the context's.", "-n")
    ] = None,
    config: Annotated[
        Text, _flag("config", "FILE", "Rules by project, secrets, entrypoints and placement.")
    ] = None,
    helper_image: Annotated[
        Text, _flag("helper_image", "IMAGE", f"A static busybox. Default: {HELPER_IMAGE}.")
    ] = None,
    pull_secret: Annotated[Texts, _flag("pull_secret", "NAME", "A pull secret in the namespace.")] = None,
    insecure_registry: Annotated[
        Texts, _flag("insecure_registry", "HOST:PORT", "A registry that speaks plain HTTP.")
    ] = None,
    lend_credentials: Annotated[
        Switch, _flag("lend_credentials", None, "Copy a Docker login to a Secret for the pod's life.")
    ] = None,
    allow_image: Annotated[
        Texts, _flag("allow_image", "PATTERN", "Run only these images. Default: any.")
    ] = None,
    allow_network: Annotated[
        Switch, _flag("allow_network", None, "Let a function ask for the network.")
    ] = None,
    allow_root: Annotated[Switch, _flag("allow_root", None, "Let a function ask to run as root.")] = None,
    allow_env: Annotated[
        Texts, _flag("allow_env", "PATTERN", "Variables that a bare -e NAME may copy.")
    ] = None,
    mount_root: Annotated[Texts, _flag("mount_root", "DIR", "Folders under which mounts must lie.")] = None,
    cpu: Annotated[Text, _flag("cpu", "QUANTITY", "Each pod's CPU limit. Default: 1.")] = None,
    memory: Annotated[Text, _flag("memory", "QUANTITY", "Each pod's memory limit. Default: 1Gi.")] = None,
    timeout: Annotated[
        Text, _flag("timeout", "TIME", "The limit on one call, waiting included. Default: 5m.")
    ] = None,
    max_pods: Annotated[
        Text, _flag("max_pods", "N", "The most pods at once; other calls queue. Default: 16.")
    ] = None,
) -> Flags:
    return locals()


@app.command(context_settings={"allow_interspersed_args": False})
@with_flags_of(_broker_flags)
def run(
    flags: Flags,
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
) -> None:
    """Run COMMAND, such as kustomize or kpt, with a `docker` that uses pods.

    Calls go to $PODSHED_BROKER if it is set. Otherwise a broker of its own serves them, which by default
    allows the network, any variable and any mount.
    """
    from podshed.functions.runner import open_runner

    try:
        if os.environ.get("PODSHED_BROKER"):
            _refuse_flags(context)
            settings = None
        else:
            settings = read_settings(flags, lasting=False)
    except PodshedError as error:
        raise CallFailed(str(error)) from error
    with open_runner(settings=settings) as runner:
        env = runner.environment(os.environ) | {"PODSHED_BROKER": runner.caller.socket}
        code = _run_child(command, env)
    raise typer.Exit(code)


def _refuse_flags(context: typer.Context) -> None:
    for name in VARIABLES.keys() & context.params.keys():
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE":
            raise PodshedError(
                f"--{name.replace('_', '-')} would have no effect: the broker at $PODSHED_BROKER has its own "
                "settings. Give it to that broker, or unset PODSHED_BROKER."
            )


def _run_child(command: list[str], env: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)  # the command may name /dev/fd/N
    except OSError as error:
        failure = PodshedError(f"can't run {command[0]}: {error.strerror}")
        failure.exit_code = 127 if isinstance(error, FileNotFoundError) else 126  # as in a shell
        raise failure from error
    # The child decides when to stop; the broker must outlive it to delete the pods.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))
    code = child.wait()
    return code if code >= 0 else 128 - code


@app.command()
@with_flags_of(_broker_flags)
def broker(
    flags: Flags,
    socket: Annotated[Path, typer.Option(envvar="PODSHED_SOCKET", metavar="PATH", help="Where to listen.")],
    warm: Annotated[Texts, _flag("warm", "IMAGE", "Keep pods of this image started.")] = None,
    spares: Annotated[Text, _flag("spares", "N", "Started pods to keep for each image. Default: 2.")] = None,
    idle: Annotated[Text, _flag("idle", "TIME", "How long a used image stays warm. Default: 10m.")] = None,
    port: Annotated[
        int | None, typer.Option(envvar="PODSHED_PORT", min=1, max=65535, help="Serve probes and metrics.")
    ] = None,
) -> None:
    """Serve calls on a socket, from a pool of started pods.

    By default it allows no network, no root, no bare -e NAME and no bind mount.
    """
    from podshed.functions.lasting import run_broker
    from podshed.service.running import run_service

    settings = read_settings({**flags, "warm": warm, "spares": spares, "idle": idle}, lasting=True)
    run_service(run_broker(socket, settings, port))


@app.command()
def shim(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write DIR/docker, a stand-in that calls the broker at $PODSHED_BROKER."""
    from podshed.functions.shim import write_shim

    write_shim(folder)
