"""From a call to what will run: the rules are applied, the image is looked up, the pod's shape is chosen."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.broker import rules
from podshed.functions.broker.caches import cache_folder
from podshed.functions.broker.config_file import Secret
from podshed.functions.broker.podspec import Place, Shape
from podshed.functions.broker.requests import CallRequest, MountRequest
from podshed.functions.broker.settings import Settings
from podshed.inputs.files import read_text
from podshed.oci.images import Config, Image, Images, command_line
from podshed.oci.references import matches, parse_reference
from podshed.oci.registry import Unreadable

# The kernel's limit on one argument or variable.
_MAX_VARIABLE_BYTES = 128 * 1024 - 1


@dataclass(frozen=True)
class Plan:
    call: CallRequest = field(repr=False)
    shape: Shape
    source: Image | Config
    env: dict[str, str] = field(repr=False)

    async def launch(self, machine: str) -> tuple[list[str], dict[str, str]]:
        """The command and its variables, on a node of this machine type."""
        config = await self.source.config_for(machine) if isinstance(self.source, Image) else self.source
        # The pod has the image's variables already, but the shell in between changes a few.
        built_in = dict(entry.split("=", 1) for entry in config.env or () if "=" in entry[1:])
        return command_line(config, self.call.entrypoint, self.call.args), built_in | self.env


def admit(call: CallRequest, project: str | None, settings: Settings) -> rules.Case:
    image = parse_reference(call.image)
    bare = [variable.name for variable in call.env if variable.bare]
    volumes = [mount.source for mount in call.mounts if mount.kind == "cache"]
    secrets = rules.granted(bare, image, project, settings.config.secrets)
    caches = rules.granted(volumes, image, project, settings.config.caches)
    case = rules.Case(call, image, settings.allowed(project), secrets, caches, project)
    if reason := rules.refusal(case):
        raise PodshedError(f"in project {project}, {reason}" if project else reason)
    return case


def make_plan(case: rules.Case, settings: Settings, source: Image | Config) -> Plan:
    call, env = case.call, _variables(case)
    found = source if isinstance(source, Image) else None
    user, group = rules.choose_user(call.user, source.user or "", case.allowed.root)
    login = found.repository.login if found else None
    policy = {"never": "Never", "always": "IfNotPresent" if found or case.image.is_pinned else "Always"}
    shape = Shape(
        asked=case.image,
        image=found.pinned if found else case.image,
        user=user,
        group=group,
        network=case.allowed.network if call.network is None else call.network,
        pull_policy=policy.get(call.pull, "IfNotPresent"),
        architectures=found.architectures if found else (),
        places=tuple(_place(mount, case) for mount in call.mounts),
        workdir=call.workdir,
        lent=login if login and login.is_personal and settings.lend_credentials else None,
    )
    return Plan(call, shape, source, env)


def _place(mount: MountRequest, case: rules.Case) -> Place:
    if mount.kind == "cache":
        return Place(mount.kind, mount.target, True, cache_folder(case.caches[mount.source or ""], case))
    return Place(mount.kind, mount.target, mount.writable)


def listed_config(case: rules.Case, settings: Settings) -> Config | None:
    for pattern, command in settings.config.entrypoints.items():
        if matches(case.image, [pattern]):
            return Config(entrypoint=command)
    return None


async def look_up(case: rules.Case, images: Images) -> Image | Config:
    try:
        return await images.resolve(case.image, always=case.call.pull == "always")
    except Unreadable as error:
        if case.call.entrypoint is not None:
            return Config()
        raise PodshedError(
            f"{error}.\nIf the nodes can pull the image, give its command under `entrypoints` in the file "
            "that --config names; then the registry isn't asked."
        ) from error


def _variables(case: rules.Case) -> dict[str, str]:
    env = {}
    for variable in case.call.env:
        secret = case.secrets.get(variable.name) if variable.bare else None
        value = _read(secret) if secret else variable.value
        if value is None:
            continue
        if len(f"{variable.name}={value}".encode(errors="surrogateescape")) > _MAX_VARIABLE_BYTES:
            raise PodshedError(f"the variable {variable.name} is over Linux's limit of 128 KiB")
        env[variable.name] = value
    return env


def _read(secret: Secret) -> str:
    name = f"the broker's secret {secret.name}"
    value = read_text(Path(secret.file), _MAX_VARIABLE_BYTES + 1, name, "surrogateescape")
    if "\0" in value:
        raise PodshedError(f"the secret {secret.name} holds a NUL byte, which no variable can")
    # An editor's final newline is no part of a token, but a key of several lines needs its own.
    line = value.rstrip("\r\n")
    return value if "\n" in line else line
