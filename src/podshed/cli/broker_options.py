"""A broker's flags and their variables."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from podshed.cli.shared_flags import with_flags_of
from podshed.errors import PodshedError
from podshed.inputs.times import parse_duration

if TYPE_CHECKING:
    from podshed.functions.broker.settings import Settings


def _variable(flag: str) -> str:
    # These would be ambiguous beside the variables of other commands.
    prefix = "FUNCTION_" if flag in ("namespace", "config", "cpu", "memory", "timeout") else ""
    return f"PODSHED_{prefix}{flag.upper().replace('-', '_')}"


def _option(flag: str, metavar: str, purpose: str, *short: str) -> Any:
    return typer.Option(f"--{flag}", *short, envvar=_variable(flag), metavar=metavar, help=purpose)


def _switch(flag: str, purpose: str) -> Any:
    return typer.Option(f"--{flag}/--no-{flag}", envvar=_variable(flag), help=purpose)


@dataclass(frozen=True, kw_only=True)
class BrokerFlags:
    """Of any broker. A rule that is None is left to the config file."""

    namespace: Annotated[
        str | None, _option("namespace", "NAME", "Where pods run. Default: the context's.", "-n")
    ] = None
    config: Annotated[
        str | None, _option("config", "FILE", "Rules by project, secrets, entrypoints and placement.")
    ] = None
    helper_image: Annotated[str, _option("helper-image", "IMAGE", "A static busybox.")] = (
        "docker.io/library/busybox:1.37.0-musl"
    )
    pull_secret: Annotated[
        list[str] | None, _option("pull-secret", "NAME", "A pull secret in the namespace.")
    ] = None
    insecure_registry: Annotated[
        list[str] | None, _option("insecure-registry", "HOST:PORT", "A registry that speaks plain HTTP.")
    ] = None
    lend_credentials: Annotated[
        bool, _switch("lend-credentials", "Copy a Docker login to a Secret for the pod's life.")
    ] = False
    allow_image: Annotated[
        list[str] | None, _option("allow-image", "PATTERN", "Run only these images. Default: any.")
    ] = None
    allow_network: Annotated[bool | None, _switch("allow-network", "Let a function ask for the network.")] = (
        None
    )
    allow_root: Annotated[bool | None, _switch("allow-root", "Let a function ask to run as root.")] = None
    allow_env: Annotated[
        list[str] | None, _option("allow-env", "PATTERN", "Variables that a bare -e NAME may copy.")
    ] = None
    mount_root: Annotated[
        list[str] | None, _option("mount-root", "DIR", "Folders under which mounts must lie.")
    ] = None
    cpu: Annotated[str, _option("cpu", "QUANTITY", "Each pod's CPU limit.")] = "1"
    memory: Annotated[str, _option("memory", "QUANTITY", "Each pod's memory limit.")] = "1Gi"
    timeout: Annotated[str, _option("timeout", "TIME", "The limit on one call, waiting included.")] = "5m"
    max_pods: Annotated[str, _option("max-pods", "N", "The most pods at once; other calls queue.")] = "16"

    def settings(self) -> "Settings":
        from podshed.functions.broker.config_file import Allow, ConfigFile, load_config_file
        from podshed.functions.broker.settings import Settings

        roots = _rule("mount-root", self.mount_root)
        rules: dict[str, Any] = {
            "images": _rule("allow-image", self.allow_image),
            "network": self.allow_network,
            "root": self.allow_root,
            "env": _rule("allow-env", self.allow_env),
            "mount_roots": roots and tuple(map(os.path.realpath, roots)),
        }
        path = Path(self.config) if self.config else None
        return Settings(
            namespace=self.namespace,
            helper_image=self.helper_image or BrokerFlags.helper_image,
            insecure_registries=tuple(host.lower() for host in _words(self.insecure_registry)),
            lend_credentials=self.lend_credentials,
            cpu=_checked("cpu", self.cpu, r"[0-9]+(\.[0-9]+|m)?", "a quantity such as 500m or 2"),
            memory=_checked(
                "memory", self.memory, r"[0-9]+(\.[0-9]+)?[MG]i?", "a quantity such as 512Mi or 2Gi"
            ),
            timeout=_seconds("timeout", self.timeout or BrokerFlags.timeout),
            max_pods=int(_checked("max-pods", self.max_pods, r"[1-9][0-9]{0,3}", "a number from 1 to 9999")),
            flagged_rules=Allow(**{key: value for key, value in rules.items() if value is not None}),
            flagged_pull_secrets=_words(self.pull_secret),
            config_path=path,
            config=load_config_file(path) if path else ConfigFile(),
        )


@dataclass(frozen=True, kw_only=True)
class LastingBrokerFlags(BrokerFlags):
    warm: Annotated[list[str] | None, _option("warm", "IMAGE", "Keep pods of this image started.")] = None
    spares: Annotated[str, _option("spares", "N", "Started pods to keep for each image.")] = "2"
    idle: Annotated[str, _option("idle", "TIME", "How long a used image stays warm.")] = "10m"

    def settings(self) -> "Settings":
        return replace(
            super().settings(),
            lasting=True,
            spares=int(_checked("spares", self.spares, r"[0-9]{1,4}", "a number from 0 to 9999")),
            idle=_seconds("idle", self.idle or LastingBrokerFlags.idle),
            flagged_warm=_words(self.warm),
        )


def parse_settings(kind: type[BrokerFlags] = BrokerFlags, *arguments: str) -> "Settings":
    """With no arguments it reads the variables alone, for a command that has a broker but not its flags."""
    parsed: list[BrokerFlags] = []
    app = typer.Typer()
    app.command()(with_flags_of(kind)(lambda flags: parsed.append(flags)))
    try:
        app(arguments, standalone_mode=False)
    except typer.BadParameter as error:
        raise PodshedError(error.format_message()) from None
    return parsed[0].settings()


def _words(items: list[str] | None) -> tuple[str, ...]:
    return tuple(word for item in items or () for word in item.split(",") if word)


def _rule(flag: str, items: list[str] | None) -> tuple[str, ...] | None:
    """To Typer a variable of blanks is unset, which would allow more than the empty list that it is."""
    return _words(items) if items or os.environ.get(_variable(flag)) else None


def _checked(flag: str, value: str, pattern: str, expected: str) -> str:
    if not re.fullmatch(pattern, value):
        raise _unreadable(flag, value, expected)
    return value


def _seconds(flag: str, value: str) -> int:
    with suppress(PodshedError):
        if count := int(parse_duration(value, flag).total_seconds()):
            return count
    raise _unreadable(flag, value, "a time such as 90s or 5m")


def _unreadable(flag: str, value: str, expected: str) -> PodshedError:
    return PodshedError(f"--{flag} ({_variable(flag)}) takes {expected}, not {value!r}")
