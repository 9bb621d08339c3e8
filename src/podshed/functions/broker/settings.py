"""A broker's settings: its flags, over its config file."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import UNSET

from podshed.functions.broker.config_file import Allow, ConfigFile
from podshed.oci.references import parse_reference

WITHOUT_A_CLUSTER = "To run functions without a cluster, use --runtime podman or --runtime docker."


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
    namespace: str | None
    helper_image: str
    insecure_registries: tuple[str, ...]
    lend_credentials: bool
    cpu: str
    memory: str
    timeout: float
    max_pods: int
    flagged_rules: Allow
    flagged_pull_secrets: tuple[str, ...]
    config_path: Path | None
    config: ConfigFile
    # A command's own broker keeps no spares.
    lasting: bool = False
    spares: int = 0
    idle: float = 30
    flagged_warm: tuple[str, ...] = ()
    # Only a command's own broker has a choice of these.
    runtime: str = "pods"
    context: str | None = None

    def __post_init__(self) -> None:
        for image in (self.helper_image, *self.flagged_warm):
            parse_reference(image)

    @property
    def pull_secrets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.flagged_pull_secrets, *self.config.pull_secrets)))

    @property
    def warm(self) -> tuple[str, ...]:
        return (*self.flagged_warm, *self.config.warm)

    def allowed(self, project: str | None) -> Allowed:
        common = (Allowed() if self.lasting else _OWN).under(self.config.allow).under(self.flagged_rules)
        return common.under(self.config.projects.get(project or "", Allow()))
