"""Whether a call is allowed. Each rule returns its reason in words; the caller's author is not trusted."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import permutations
from typing import TypeVar

from msgspec import UNSET

from podshed.errors import PodshedError
from podshed.functions.broker.config_file import Cache, Secret
from podshed.functions.broker.requests import CallRequest
from podshed.functions.broker.scripts import HOME
from podshed.functions.broker.settings import Allowed
from podshed.functions.protocol.calls import USUAL_VARIABLES
from podshed.kube.podsecurity import NOBODY
from podshed.oci.references import Reference, matches

Offer = TypeVar("Offer", Secret, Cache)

_NAMED_IDS = {"root": 0, "nobody": NOBODY, "nogroup": NOBODY}


@dataclass(frozen=True)
class Case:
    call: CallRequest
    image: Reference
    allowed: Allowed
    secrets: dict[str, Secret]
    """Those that the call asks for and is offered, by name."""
    caches: dict[str, Cache]
    """Likewise."""
    project: str | None


def granted(
    asked: Iterable[str | None], image: Reference, project: str | None, offers: Iterable[Offer]
) -> dict[str, Offer]:
    """For each name that is asked for, the first offer to this image and project."""
    names = set(asked)
    found: dict[str, Offer] = {}
    for offer in offers:
        is_for_project = offer.projects is UNSET or project in offer.projects
        if offer.name in names and is_for_project and matches(image, offer.images):
            found.setdefault(offer.name, offer)
    return found


def image_is_not_listed(case: Case) -> str | None:
    if not matches(case.image, case.allowed.images):
        return "the image isn't on the broker's allow-list (--allow-image, or `images` in its config)"
    return None


def network_is_not_allowed(case: Case) -> str | None:
    if case.call.network and not case.allowed.network:
        return "it asks for the network, which the broker doesn't allow (--allow-network, or `network`)"
    return None


def root_is_not_allowed(case: Case) -> str | None:
    if case.call.user and parse_user(case.call.user)[0] == 0 and not case.allowed.root:
        return "it asks to run as root, which the broker doesn't allow (--allow-root, or `root`)"
    return None


def variable_is_not_listed(case: Case) -> str | None:
    """A bare `-e NAME` lets a repository's author choose what to copy from the caller's environment."""
    for variable in case.call.env:
        if (
            variable.bare
            and variable.name not in case.secrets
            and not _among(variable.name, case.allowed.env)
        ):
            return (
                f"it asks for the variable {variable.name}, which is neither on the broker's allow-list "
                "(--allow-env, or `env`) nor a secret offered to this image"
            )
    return None


def mount_is_outside_the_roots(case: Case) -> str | None:
    for mount in case.call.mounts:
        source = mount.source or ""
        if mount.is_copy and not any(_is_under(source, root) for root in case.allowed.mount_roots):
            return f"it mounts {source}, which is outside the broker's roots (--mount-root, or `mountRoots`)"
    return None


def cache_is_not_granted(case: Case) -> str | None:
    for mount in case.call.mounts:
        if mount.kind == "cache" and mount.source not in case.caches:
            return (
                f"it mounts the volume {mount.source}, which isn't a cache granted to this image "
                "(`caches` in the broker's config)"
            )
    return None


def mount_has_no_place(case: Case) -> str | None:
    targets = [mount.target for mount in case.call.mounts]
    for target in targets:
        if not target.startswith("/") or not target.isprintable():
            return f"the mount target {target!r} isn't an absolute path"
        if target == "/" or any(_is_under(target, taken) for taken in (HOME, "/proc", "/sys")):
            return f"nothing can be mounted at {target}"
    for inner, outer in permutations(targets, 2):
        if _is_under(inner, outer):
            return f"the mounts at {outer} and {inner} overlap"
    return None


def workdir_is_not_text(case: Case) -> str | None:
    if case.call.workdir and not case.call.workdir.isprintable():
        return f"a pod can't have the working directory {case.call.workdir!r}"
    return None


def secret_could_reach_other_code(case: Case) -> str | None:
    """The operator trusts the image as built. `-e LD_PRELOAD=...` or a mount would change what runs."""
    call = case.call
    for name, secret in case.secrets.items():
        has_mounts = any(mount.kind != "cache" for mount in call.mounts)
        if call.entrypoint is not None or call.args or call.workdir or has_mounts:
            return (
                f"a call that gets the secret {name} can't have an entrypoint, arguments, -w or mounts "
                "other than caches"
            )
        for mount in call.mounts:
            # Elsewhere it could hide the image's settings, or put fetched files on its PATH.
            if mount.target != (place := posixpath.normpath(case.caches[mount.source or ""].dst)):
                return (
                    f"a call that gets the secret {name} can mount the cache {mount.source} only at {place} "
                    "(the cache's `dst` in the broker's config)"
                )
        for variable in call.env:
            is_secret = variable.bare and variable.name in case.secrets
            is_harmless = (variable.name, variable.value) in USUAL_VARIABLES
            if not (is_secret or is_harmless or _among(variable.name, secret.alongside)):
                return f"the variable {variable.name} isn't listed under `alongside` of the secret {name}"
    return None


RULES = (
    image_is_not_listed,
    network_is_not_allowed,
    root_is_not_allowed,
    variable_is_not_listed,
    mount_is_outside_the_roots,
    cache_is_not_granted,
    mount_has_no_place,
    workdir_is_not_text,
    secret_could_reach_other_code,
)


def refusal(case: Case) -> str | None:
    return next(filter(None, (rule(case) for rule in RULES)), None)


def parse_user(text: str) -> tuple[int, int]:
    """Kubernetes takes only numbers, and can't read the image's /etc/passwd."""
    user, _, group = text.partition(":")
    return _id(user), _id(group) if group else (NOBODY if user == "nobody" else 0)


def choose_user(asked: str | None, image_user: str, root_allowed: bool) -> tuple[int, int]:
    """Without --user, the image's own user if that is possible and allowed, else nobody."""
    if asked:
        return parse_user(asked)
    try:
        user, group = parse_user(image_user or "root")
    except PodshedError:
        return NOBODY, NOBODY
    return (user, group) if user or root_allowed else (NOBODY, NOBODY)


def _id(text: str) -> int:
    if text in _NAMED_IDS:
        return _NAMED_IDS[text]
    if text.isascii() and text.isdigit() and len(text) <= 10 and int(text) < 2**31:
        return int(text)
    raise PodshedError(f"--user takes nobody, root or numbers such as 1000:1000, not {text!r}")


def _among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_under(path: str, root: str) -> bool:
    return path.startswith("/") and posixpath.commonpath([path, root]) == root
