"""A broker's flags. They stay text, so that `read_settings` reads a flag and its variable alike."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeAlias

import typer

from podshed.cli.shared_flags import Command, with_flags_of
from podshed.functions.broker.variables import HELPER_IMAGE, VARIABLES

Flags: TypeAlias = dict[str, Any]

_ONE, _MANY, _SWITCH = str | None, list[str] | None, bool | None


class _Flag(NamedTuple):
    kind: object
    metavar: str | None
    help: str
    short: tuple[str, ...] = ()


_OF_ANY_BROKER = {
    "namespace": _Flag(_ONE, "NAME", "Where pods run. Default: the context's.", ("-n",)),
    "config": _Flag(_ONE, "FILE", "Rules by project, secrets, entrypoints and placement."),
    "helper_image": _Flag(_ONE, "IMAGE", f"A static busybox. Default: {HELPER_IMAGE}."),
    "pull_secret": _Flag(_MANY, "NAME", "A pull secret in the namespace."),
    "insecure_registry": _Flag(_MANY, "HOST:PORT", "A registry that speaks plain HTTP."),
    "lend_credentials": _Flag(_SWITCH, None, "Copy a Docker login to a Secret for the pod's life."),
    "allow_image": _Flag(_MANY, "PATTERN", "Run only these images. Default: any."),
    "allow_network": _Flag(_SWITCH, None, "Let a function ask for the network."),
    "allow_root": _Flag(_SWITCH, None, "Let a function ask to run as root."),
    "allow_env": _Flag(_MANY, "PATTERN", "Variables that a bare -e NAME may copy."),
    "mount_root": _Flag(_MANY, "DIR", "Folders under which mounts must lie."),
    "cpu": _Flag(_ONE, "QUANTITY", "Each pod's CPU limit. Default: 1."),
    "memory": _Flag(_ONE, "QUANTITY", "Each pod's memory limit. Default: 1Gi."),
    "timeout": _Flag(_ONE, "TIME", "The limit on one call, waiting included. Default: 5m."),
    "max_pods": _Flag(_ONE, "N", "The most pods at once; other calls queue. Default: 16."),
}
_OF_A_POOL = {
    "warm": _Flag(_MANY, "IMAGE", "Keep pods of this image started."),
    "spares": _Flag(_ONE, "N", "Started pods to keep for each image. Default: 2."),
    "idle": _Flag(_ONE, "TIME", "How long a used image stays warm. Default: 10m."),
}


def _parameter(name: str, flag: _Flag) -> inspect.Parameter:
    word = name.replace("_", "-")
    spelling = f"--{word}/--no-{word}" if flag.kind is _SWITCH else f"--{word}"
    option = typer.Option(spelling, *flag.short, envvar=VARIABLES[name], metavar=flag.metavar, help=flag.help)
    annotation: object = Annotated[flag.kind, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _with(flags: dict[str, _Flag]) -> Callable[[Command], Command]:
    def gather(**given: Any) -> Flags:
        return given

    parameters = [_parameter(name, flag) for name, flag in flags.items()]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_flags_of(gather)


with_broker_flags = _with(_OF_ANY_BROKER)
with_lasting_broker_flags = _with(_OF_A_POOL | _OF_ANY_BROKER)
