"""A broker's settings: flags or their variables, and a config file for what a flag can't say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from podshed.errors import PodshedError
from podshed.functions.references import parse_reference
from podshed.marks.times import parse_duration

MAX_CONFIG_BYTES = 2**20
HELPER_IMAGE = "docker.io/library/busybox:1.37.0-musl"

# Each flag of `podshed fn`, and its variable.
VARIABLES = {
    "namespace": "PODSHED_FUNCTION_NAMESPACE",
    "config": "PODSHED_FUNCTION_CONFIG",
    "cpu": "PODSHED_FUNCTION_CPU",
    "memory": "PODSHED_FUNCTION_MEMORY",
    "timeout": "PODSHED_FUNCTION_TIMEOUT",
    **{
        flag: f"PODSHED_{flag.upper()}"
        for flag in (
            *("helper_image", "pull_secret", "insecure_registry", "lend_credentials", "max_pods"),
            *("allow_image", "allow_network", "allow_root", "allow_env", "mount_root"),
            *("warm", "spares", "idle"),
        )
    },
}

Word = Annotated[str, Meta(min_length=1)]
Words = tuple[Word, ...]
AbsolutePath = Annotated[str, Meta(pattern="^/")]


class _Section(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    pass


class Allow(_Section, frozen=True):
    """Rules as written. What they leave out comes from the level above."""

    images: Words | UnsetType = UNSET
    network: bool | UnsetType = UNSET
    root: bool | UnsetType = UNSET
    env: Words | UnsetType = UNSET
    mount_roots: tuple[AbsolutePath, ...] | UnsetType = UNSET


class Secret(_Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
    file: AbsolutePath
    images: Words
    projects: Words | UnsetType = UNSET
    alongside: Words = ()

    def is_for(self, project: str | None) -> bool:
        return self.projects is UNSET or project in self.projects


class Placement(_Section, frozen=True):
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: tuple[dict[str, str | int], ...] = ()
    runtime_class_name: str | None = None


class ConfigFile(_Section, frozen=True):
    allow: Allow = Allow()
    projects: dict[str, Allow] = field(default_factory=dict)
    secrets: tuple[Secret, ...] = ()
    entrypoints: dict[Word, Annotated[tuple[str, ...], Meta(min_length=1)]] = field(default_factory=dict)
    warm: Words = ()
    pull_secrets: Words = ()
    placement: Placement = field(default_factory=Placement)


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
        with suppress(PodshedError, ValueError):
            if count := int(parse_duration(spelled).total_seconds()):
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


def load_config_file(path: Path) -> ConfigFile:
    try:
        with path.open("rb") as file:
            return parse_config(file.read(MAX_CONFIG_BYTES + 1))
    except OSError as error:
        raise PodshedError(f"can't read {path}: {error.strerror}") from error
    except PodshedError as error:
        raise PodshedError(f"{path}: {error}") from error


def parse_config(text: bytes) -> ConfigFile:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:  # the later rule would replace the earlier in silence
                    raise PodshedError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
                seen.add(str(key.value))
            return super().construct_mapping(node, deep)

    if len(text) > MAX_CONFIG_BYTES:
        raise PodshedError(f"the file is over the limit of {MAX_CONFIG_BYTES >> 20} MiB")
    try:
        documents = [found for found in yaml.load_all(text, Loader) if found is not None]
        # A file caught half written must not read as one without rules.
        if len(documents) != 1:
            raise PodshedError("expected one YAML document; write {} for no settings")
        config = msgspec.convert(documents[0], ConfigFile)
    except Exception as error:  # PyYAML fails in many ways on a tag such as !!int
        raise PodshedError(" ".join(str(error).replace('in "<byte string>", ', "at ").split())) from error
    for image in config.warm:
        parse_reference(image)
    return config
