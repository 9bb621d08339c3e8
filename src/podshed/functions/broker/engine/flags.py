"""What `podspec` says to Kubernetes, as the flags of `podman create` and `docker create`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import NamedTuple

from podshed.errors import PodshedError
from podshed.functions.broker.podspec import Shape
from podshed.functions.broker.scripts import mount_name
from podshed.functions.broker.settings import Settings

LABEL = "podshed.dev/function"
_UNITS: dict[str, Decimal | int] = {
    "m": Decimal("0.001"),
    "": 1,
    "M": 10**6,
    "G": 10**9,
    "Mi": 2**20,
    "Gi": 2**30,
}
# podman would add variables and mounts that a pod doesn't have.
_PODMAN = ("--unsetenv-all", "--env-host=false", "--http-proxy=false", "--systemd=false")
# What containerd gives an image that has none.
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Docker's client fills these in from its config, logins included, unless they are named.
_PROXIES = tuple(
    spell(f"{kind}_proxy")
    for kind in ("http", "https", "ftp", "all", "no")
    for spell in (str.lower, str.upper)
)
_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_MAX_LINE_BYTES = 60_000


class Variables(NamedTuple):
    """An env file is read by lines, so some values must go another way."""

    file: str
    flags: list[str]
    client_env: dict[str, str]


def variables(
    env: Mapping[str, str], hidden: Collection[str], client_env: Mapping[str, str], *, is_podman: bool
) -> Variables:
    """The value of a `hidden` one never goes on a command line, which every user of the machine can read."""
    unwanted = [] if is_podman else [name for name in _PROXIES if name not in env]
    flags = [f"--env={name}" for name in unwanted]
    inherited = {name: value for name, value in client_env.items() if name not in unwanted}
    lines = []
    for name, value in {"PATH": _PATH, **env}.items():
        line = f"{name}={value}"
        if any("\udc80" <= letter <= "\udcff" for letter in line):
            raise PodshedError(f"the variable {name} isn't UTF-8, which only --runtime pods can pass on")
        if _NAME.fullmatch(name) and line.isprintable() and len(line.encode()) < _MAX_LINE_BYTES:
            lines.append(f"{line}\n")
        elif name in hidden:
            flags.append(f"--env={name}")
            inherited[name] = value
        else:
            flags.append(f"--env={line}")
    return Variables("".join(lines), flags, inherited)


def volume_names(container: str, shape: Shape) -> dict[int, str]:
    """By the number of each mount that is kept in a volume. A cache's volume is the same for every call."""
    names = {}
    for number, place in enumerate(shape.places):
        if set(place.target) & set(":,"):
            raise PodshedError(f"only --runtime pods can mount at {place.target}, which has a : or a comma")
        if place.cache:
            key = hashlib.sha256(ascii((*place.cache, shape.user)).encode()).hexdigest()[:16]
            names[number] = f"podshed-cache-{place.cache.path.partition('/')[0]}-{key}"
        elif place.kind == "folder":
            names[number] = f"{container}-{mount_name(number)}"
    return names


def identity(name: str, shape: Shape) -> list[str]:
    return [f"--name={name}", f"--label={LABEL}=", f"--user={shape.user}:{shape.group}"]


def confinement(shape: Shape, settings: Settings, *, is_podman: bool) -> list[str]:
    memory = int(_number(settings.memory))
    return [
        "--cap-drop=ALL",
        "--security-opt=no-new-privileges",
        *([] if shape.network else ["--network=none"]),
        f"--cpus={_number(settings.cpu)}",
        f"--memory={memory}",
        f"--memory-swap={memory}",
        "--no-healthcheck",
        *([f"--workdir={shape.workdir}"] if shape.workdir else []),
        *(_PODMAN if is_podman else ()),
    ]


def mounts(shape: Shape, volumes: Mapping[int, str], *, is_podman: bool) -> list[str]:
    """As in a pod, a mount hides what the image has at its target."""
    flags = []
    for number, place in enumerate(shape.places):
        mode = "rw" if place.writable else "ro"
        if place.kind == "tmpfs":
            flags.append(f"--tmpfs={place.target}:{mode},exec,mode=1777{',notmpcopyup' * is_podman}")
        elif number in volumes:
            # Without U, podman gives the volume to the owner of the image's folder.
            flags.append(f"--volume={volumes[number]}:{place.target}:{mode},nocopy{',U' * is_podman}")
    return flags


def _number(quantity: str) -> Decimal:
    digits = quantity.rstrip("mMGi")
    return Decimal(digits) * _UNITS[quantity[len(digits) :]]
