"""`podshed fn`: containerized KRM functions without Docker."""

import os
import signal
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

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
Namespace = Annotated[Text, _flag("namespace", "NAME", "Where pods run. Default: the context's.", "-n")]
Config = Annotated[Text, _flag("config", "FILE", "Rules by project, secrets, entrypoints and placement.")]
HelperImage = Annotated[Text, _flag("helper_image", "IMAGE", f"A static busybox. Default: {HELPER_IMAGE}.")]
PullSecret = Annotated[Texts, _flag("pull_secret", "NAME", "A pull secret in the namespace.")]
Insecure = Annotated[Texts, _flag("insecure_registry", "HOST:PORT", "A registry that speaks plain HTTP.")]
Lend = Annotated[
    Switch, _flag("lend_credentials", None, "Copy a Docker login to a Secret for the pod's life.")
]
AllowImage = Annotated[Texts, _flag("allow_image", "PATTERN", "Run only these images. Default: any.")]
AllowNetwork = Annotated[Switch, _flag("allow_network", None, "Let a function ask for the network.")]
AllowRoot = Annotated[Switch, _flag("allow_root", None, "Let a function ask to run as root.")]
AllowEnv = Annotated[Texts, _flag("allow_env", "PATTERN", "Variables that a bare -e NAME may copy.")]
MountRoot = Annotated[Texts, _flag("mount_root", "DIR", "Folders under which mounts must lie.")]
Cpu = Annotated[Text, _flag("cpu", "QUANTITY", "Each pod's CPU limit. Default: 1.")]
Memory = Annotated[Text, _flag("memory", "QUANTITY", "Each pod's memory limit. Default: 1Gi.")]
Timeout = Annotated[Text, _flag("timeout", "TIME", "The limit on one call, waiting included. Default: 5m.")]
MaxPods = Annotated[Text, _flag("max_pods", "N", "The most pods at once; other calls queue. Default: 16.")]


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    namespace: Namespace = None,
    config: Config = None,
    helper_image: HelperImage = None,
    pull_secret: PullSecret = None,
    insecure_registry: Insecure = None,
    lend_credentials: Lend = None,
    allow_image: AllowImage = None,
    allow_network: AllowNetwork = None,
    allow_root: AllowRoot = None,
    allow_env: AllowEnv = None,
    mount_root: MountRoot = None,
    cpu: Cpu = None,
    memory: Memory = None,
    timeout: Timeout = None,
    max_pods: MaxPods = None,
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
            settings = read_settings(context.params, lasting=False)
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
def broker(
    context: typer.Context,
    socket: Annotated[Path, typer.Option(envvar="PODSHED_SOCKET", metavar="PATH", help="Where to listen.")],
    warm: Annotated[Texts, _flag("warm", "IMAGE", "Keep pods of this image started.")] = None,
    spares: Annotated[Text, _flag("spares", "N", "Started pods to keep for each image. Default: 2.")] = None,
    idle: Annotated[Text, _flag("idle", "TIME", "How long a used image stays warm. Default: 10m.")] = None,
    port: Annotated[
        int | None, typer.Option(envvar="PODSHED_PORT", min=1, max=65535, help="Serve probes and metrics.")
    ] = None,
    namespace: Namespace = None,
    config: Config = None,
    helper_image: HelperImage = None,
    pull_secret: PullSecret = None,
    insecure_registry: Insecure = None,
    lend_credentials: Lend = None,
    allow_image: AllowImage = None,
    allow_network: AllowNetwork = None,
    allow_root: AllowRoot = None,
    allow_env: AllowEnv = None,
    mount_root: MountRoot = None,
    cpu: Cpu = None,
    memory: Memory = None,
    timeout: Timeout = None,
    max_pods: MaxPods = None,
) -> None:
    """Serve calls on a socket, from a pool of started pods.

    By default it allows no network, no root, no bare -e NAME and no bind mount.
    """
    from podshed.functions.lasting import run_broker
    from podshed.service.running import run_service

    run_service(run_broker(socket, read_settings(context.params, lasting=True), port))


@app.command()
def shim(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write DIR/docker, a stand-in that calls the broker at $PODSHED_BROKER."""
    from podshed.functions.shim import write_shim

    write_shim(folder)
