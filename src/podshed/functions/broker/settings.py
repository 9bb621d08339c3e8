"""A broker's settings: flags or their variables, over its config file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from podshed.errors import PodshedError
from podshed.functions.broker.config_file import Allow, ConfigFile, load_config_file
from podshed.functions.broker.variables import HELPER_IMAGE, VARIABLES
from podshed.inputs.times import parse_duration
from podshed.oci.references import parse_reference


@dataclass(frozen=True)
class Allowed:
    images: tuple[str, ...] = ("*",)
    network: bool = False
    root: bool = False
    env: tuple[str, ...] = ()
    mount_roots: tuple[str, ...] = ()

    def under(self, rules: Allow) -> Allowed:
        given = {key: value for key, value in msgspec.structs.asdict(rules).items() if value is not UNSET}
        if "mount_roots" in given:
            given["mount_roots"] = tuple(os.path.realpath(root) for root in given["mount_roots"])
        return replace(self, **given)


# A command's own broker has no rights that its user lacks, so it starts from what Docker would allow.
_OWN = Allowed(network=True, env=("*",), mount_roots=("/",))


@dataclass(frozen=True)
class Settings:
    lasting: bool
    namespace: str | None
    helper_image: str
    insecure_registries: tuple[str, ...]
    lend_credentials: bool
    cpu: str
    memory: str
    timeout: float
    max_pods: int
    spares: int
    idle: float
    flagged_rules: Allow
    flagged_pull_secrets: tuple[str, ...]
    flagged_warm: tuple[str, ...]
    config_path: Path | None
    config: ConfigFile

    @property
    def pull_secrets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.flagged_pull_secrets, *self.config.pull_secrets)))

    @property
    def warm(self) -> tuple[str, ...]:
        return (*self.flagged_warm, *self.config.warm)

    def allowed(self, project: str | None) -> Allowed:
        common = (Allowed() if self.lasting else _OWN).under(self.config.allow).under(self.flagged_rules)
        return common.under(self.config.projects.get(project or "", Allow()))


def read_settings(flags: Mapping[str, Any], *, lasting: bool) -> Settings:
    """A flag that is absent or None falls back on its variable."""

    def given(flag: str) -> Any:
        value = flags.get(flag)
        return (os.environ.get(VARIABLES[flag]) or None) if value in (None, [], ()) else value

    def words(flag: str) -> tuple[str, ...]:
        value = given(flag) or ()
        items: Iterable[str] = value.split() if isinstance(value, str) else value
        return tuple(word for item in items for word in item.split(",") if word)

    def listed(flag: str) -> tuple[str, ...] | UnsetType:
        return UNSET if given(flag) is None else words(flag)

    def switch(flag: str) -> bool | UnsetType:
        return UNSET if given(flag) is None else _truth(flag, str(given(flag)))

    def text(flag: str, default: str, pattern: str, example: str) -> str:
        value = default if given(flag) is None else str(given(flag))
        if not re.fullmatch(pattern, value):
            raise _unreadable(flag, value, example)
        return value

    def seconds(flag: str, default: str) -> int:
        spelled = given(flag) or default
        with suppress(PodshedError):
            if count := int(parse_duration(spelled, flag).total_seconds()):
                return count
        raise _unreadable(flag, spelled, "a time such as 90s or 5m")

    path = Path(given("config")) if given("config") else None
    roots = listed("mount_root")
    settings = Settings(
        lasting=lasting,
        namespace=given("namespace"),
        helper_image=given("helper_image") or HELPER_IMAGE,
        insecure_registries=tuple(host.lower() for host in words("insecure_registry")),
        lend_credentials=switch("lend_credentials") is True,
        cpu=text("cpu", "1", r"[0-9]+(\.[0-9]+|m)?", "a quantity such as 500m or 2"),
        memory=text("memory", "1Gi", r"[0-9]+(\.[0-9]+)?[MG]i?", "a quantity such as 512Mi or 2Gi"),
        timeout=seconds("timeout", "5m"),
        max_pods=int(text("max_pods", "16", r"[1-9][0-9]{0,3}", "a number from 1 to 9999")),
        spares=int(text("spares", "2", r"[0-9]{1,4}", "a number from 0 to 9999")) if lasting else 0,
        idle=seconds("idle", "10m") if lasting else 30,
        flagged_rules=Allow(
            images=listed("allow_image"),
            network=switch("allow_network"),
            root=switch("allow_root"),
            env=listed("allow_env"),
            mount_roots=roots if roots is UNSET else tuple(os.path.realpath(root) for root in roots),
        ),
        flagged_pull_secrets=words("pull_secret"),
        flagged_warm=words("warm") if lasting else (),
        config_path=path,
        config=load_config_file(path) if path else ConfigFile(),
    )
    for image in (settings.helper_image, *settings.flagged_warm):
        parse_reference(image)
    return settings


def _unreadable(flag: str, value: str, expected: str) -> PodshedError:
    return PodshedError(f"--{flag.replace('_', '-')} ({VARIABLES[flag]}) takes {expected}, not {value!r}")


def _truth(flag: str, text: str) -> bool:
    if text.lower() not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise _unreadable(flag, text, "true or false")
    return text.lower() in ("true", "1", "yes", "on")
