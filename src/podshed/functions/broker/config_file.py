"""The format of a broker's config file, which holds what a flag can't say."""

import re
from pathlib import Path

from msgspec import UNSET, UnsetType

from podshed.errors import PodshedError
from podshed.inputs.files import read_file
from podshed.oci.references import parse_reference
from podshed.yamltext.decoder import MAX_SETTINGS_BYTES, Settings, decode

Words = tuple[str, ...]


class Allow(Settings, frozen=True):
    """Rules as written. What they leave out comes from the level above."""

    images: Words | UnsetType = UNSET
    network: bool | UnsetType = UNSET
    root: bool | UnsetType = UNSET
    env: Words | UnsetType = UNSET
    mount_roots: Words | UnsetType = UNSET

    def __post_init__(self) -> None:
        for root in () if self.mount_roots is UNSET else self.mount_roots:
            if not root.startswith("/"):
                raise PodshedError(f"{root!r} in `mountRoots` must be an absolute path.")


class Secret(Settings, frozen=True):
    name: str
    file: str
    images: Words
    projects: Words | UnsetType = UNSET
    alongside: Words = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name):
            raise PodshedError(f"a secret's `name` must be a variable's name, not {self.name!r}.")
        if not self.file.startswith("/"):
            raise PodshedError(f"the `file` of the secret {self.name} must be an absolute path.")


class Cache(Settings, frozen=True):
    name: str
    claim: str
    images: Words
    projects: Words | UnsetType = UNSET
    shared: bool = False
    """One folder for all of its projects."""
    dst: str = "/cache"
    """The only target for a call that gets a secret."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", self.name):
            raise PodshedError(f"a cache's `name` must be a word such as git-cache, not {self.name!r}.")
        if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", self.claim):
            raise PodshedError(f"the `claim` of the cache {self.name} must name a PersistentVolumeClaim.")
        if not self.dst.startswith("/"):
            raise PodshedError(f"the `dst` of the cache {self.name} must be an absolute path.")


class Toleration(Settings, frozen=True, omit_defaults=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | UnsetType = UNSET


class Placement(Settings, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: str = ""


class ConfigFile(Settings, frozen=True):
    allow: Allow = Allow()
    projects: dict[str, Allow] = {}
    secrets: tuple[Secret, ...] = ()
    caches: tuple[Cache, ...] = ()
    entrypoints: dict[str, Words] = {}
    warm: Words = ()
    pull_secrets: Words = ()
    placement: Placement = Placement()

    def __post_init__(self) -> None:
        for image in self.warm:
            parse_reference(image)
        for pattern, command in self.entrypoints.items():
            if not command:
                raise PodshedError(f"the command for {pattern} in `entrypoints` is empty.")


def load_config_file(path: Path) -> ConfigFile:
    return decode(read_file(path, MAX_SETTINGS_BYTES), str(path), ConfigFile)
