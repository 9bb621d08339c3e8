"""Credentials for a registry, in Docker's config format and from its helpers."""

from __future__ import annotations

import base64
import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.files import read_file
from podshed.inputs.programs import Missing, ask
from podshed.inputs.text import text_of
from podshed.oci.references import DOCKER_HUB, Reference, canonical_registry

_HUB_KEY = "https://index.docker.io/v1/"
_HELPER_SECONDS = 30
_CONFIG_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Login:
    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    is_personal: bool = False
    """From Docker's config, which a node can't see."""

    @property
    def encoded(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


class _Entry(msgspec.Struct, rename="camel", frozen=True):
    auth: str | None = None
    username: str | None = None
    password: str | None = None
    identitytoken: str | None = None


class DockerConfig(msgspec.Struct, rename="camel", frozen=True):
    auths: dict[str, _Entry | None] | None = None
    cred_helpers: dict[str, str] | None = None
    creds_store: str | None = None


class _HelperAnswer(msgspec.Struct, rename="pascal"):
    username: str = ""
    secret: str = ""


async def personal_logins(image: Reference) -> AsyncIterator[Login]:
    path = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")  # noqa: PTH111 (no home)
    if not os.path.exists(path):  # noqa: PTH110 (no access)
        return
    config = read_config(read_file(path, _CONFIG_BYTES), str(path))
    helpers = (name for key, name in (config.cred_helpers or {}).items() if _covers(key, image))
    if (helper := next(helpers, config.creds_store)) and (login := await _ask_helper(helper, image.registry)):
        yield login
    for login in stored_logins(config, image, is_personal=True):
        yield login


def read_config(data: bytes, origin: str) -> DockerConfig:
    try:
        return msgspec.json.decode(text_of(data, "strict").strip() or "{}", type=DockerConfig)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PodshedError(f"can't read {origin}: {error}") from error


def stored_logins(config: DockerConfig, image: Reference, *, is_personal: bool = False) -> Iterator[Login]:
    for key, entry in (config.auths or {}).items():
        if entry and _covers(key, image):
            username, _, password = _decoded(entry.auth or "", key).partition(":")
            password, token = password or entry.password or "", entry.identitytoken or ""
            if password or token:
                yield Login(username or entry.username or "", password, token, is_personal)


def _decoded(auth: str, key: str) -> str:
    """`base64` wraps its lines, and the kubelet takes the text without its padding too."""
    letters = "".join(auth.split()).rstrip("=")
    try:
        return base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True).decode(errors="replace")
    except ValueError:
        raise PodshedError(
            f"the `auth` of {key} in the Docker config isn't base64. Sign in again with `docker login`"
        ) from None


def _covers(key: str, image: Reference) -> bool:
    """A key is a host or a URL. As for the kubelet, it may have a path, and `*` for one label of the host."""
    host, _, path = key.split("://")[-1].partition("/")
    host, path = canonical_registry(host), path.strip("/")
    same_host = host.count(".") == image.registry.count(".") and fnmatchcase(image.registry, host)
    return same_host and (path in ("", "v1", "v2") or f"{image.repository}/".startswith(f"{path}/"))


async def _ask_helper(name: str, registry: str) -> Login | None:
    program = f"docker-credential-{name}"
    server = _HUB_KEY if registry == DOCKER_HUB else registry
    try:
        code, out, err = await ask([program, "get"], program, stdin=server.encode(), seconds=_HELPER_SECONDS)
    except Missing:
        return None  # Docker Desktop leaves its name behind, and public images must still work
    if code:
        if b"credentials not found" in out + err:
            return None
        raise PodshedError(f"{program} failed: {(err or out)[:300].decode(errors='replace').strip()}")
    try:
        answer = msgspec.json.decode(out, type=_HelperAnswer)
    except (msgspec.DecodeError, UnicodeError):
        raise PodshedError(f"{program} didn't print credentials") from None
    if answer.username == "<token>":
        return Login(identity_token=answer.secret, is_personal=True)
    return Login(answer.username, answer.secret, is_personal=True) if answer.secret else None
