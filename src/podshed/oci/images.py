"""What an image runs. Kubernetes doesn't say, so its registry is asked and the pod pinned to the answer."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

import msgspec
from cachetools import LRUCache

from podshed.errors import PodshedError
from podshed.oci.documents import Documents
from podshed.oci.references import Reference
from podshed.oci.registry import Repository, Unreadable

T = TypeVar("T")

TAG_SECONDS = 60
_MAX_REMEMBERED = 500
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv8l": "arm", "i686": "386"}


class Config(msgspec.Struct, rename="pascal", frozen=True):
    entrypoint: tuple[str, ...] | None = None
    cmd: tuple[str, ...] | None = None
    env: tuple[str, ...] | None = None
    user: str | None = None


class _Platform(msgspec.Struct):
    os: str = ""
    architecture: str = ""
    config: Config | None = None


class _Descriptor(msgspec.Struct):
    digest: Annotated[str, msgspec.Meta(pattern=r"\Asha(256|512):[0-9a-f]{64,128}\Z")]
    platform: _Platform | None = None


class _Manifest(msgspec.Struct):
    manifests: tuple[_Descriptor, ...] = ()
    config: _Descriptor | None = None


def command_line(config: Config, entrypoint: str | None, args: Sequence[str]) -> list[str]:
    """As Docker combines them: arguments replace CMD, and --entrypoint replaces ENTRYPOINT and drops CMD."""
    if entrypoint is None:
        start = [] if config.entrypoint == ("",) else list(config.entrypoint or ())
        command = [*start, *(args or config.cmd or ())]
    else:
        command = [entrypoint, *args] if entrypoint else list(args)
    if not command:
        raise PodshedError("the image has no ENTRYPOINT or CMD, and the call gives no command")
    if any("\0" in word for word in (*command, *(config.env or ()))):
        raise PodshedError("the image's command or variables hold a NUL character")
    return command


@dataclass
class Image:
    """An image at one digest, for one or several architectures."""

    pinned: Reference
    repository: Repository
    documents: Documents
    configs: dict[str, Config] = field(default_factory=dict)
    manifests: dict[str, str] = field(default_factory=dict)

    @property
    def architectures(self) -> tuple[str, ...]:
        return tuple(sorted(self.manifests or self.configs))

    @property
    def user(self) -> str:
        return next(iter(self.configs.values())).user or ""

    async def config_for(self, machine: str) -> Config:
        """`machine` is the pod's `uname -m`: the platforms of an index can differ in entrypoint."""
        architecture = _ARCHITECTURES.get(machine, machine)
        if architecture not in self.manifests:
            return next(iter(self.configs.values()))
        if architecture not in self.configs:
            manifest = await _manifest_of(self, self.manifests[architecture])
            self.configs[architecture] = (await _platform_of(self, manifest)).config or Config()
        return self.configs[architecture]


@dataclass
class _Lookup:
    repository: Repository
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    image: Image | None = None
    asked_at: float = -math.inf
    failure: str = ""
    failed_at: float = -math.inf


class Images:
    def __init__(
        self, open_repository: Callable[[Reference], Repository], documents: Documents | None = None
    ) -> None:
        self._documents = documents or Documents()
        self._open_repository = open_repository
        self._lookups = LRUCache[Reference, _Lookup](_MAX_REMEMBERED)

    async def resolve(self, reference: Reference, *, always: bool) -> Image:
        """With `always`, only an answer that was asked for after this call began will do."""
        began = time.monotonic()
        lookup = self._lookups.get(reference) or _Lookup(self._open_repository(reference))
        self._lookups[reference] = lookup
        async with lookup.lock:
            checked_at = lookup.asked_at if always else max(lookup.asked_at, lookup.failed_at) + TAG_SECONDS
            if lookup.image and (reference.is_pinned or checked_at > began):
                return lookup.image
            if lookup.failed_at > began:  # or each call in the line would sit through a time-out of its own
                raise Unreadable(lookup.failure)
            asked_at = time.monotonic()
            try:
                patient = always or not lookup.image
                lookup.image = await _look_up(reference, lookup, self._documents, patient=patient)
            except Unreadable as error:
                lookup.failure, lookup.failed_at = str(error), time.monotonic()
                if always or not lookup.image:  # otherwise go on with the image at hand, as Docker would
                    raise
                return lookup.image
            lookup.asked_at = asked_at
            return lookup.image


async def _look_up(reference: Reference, lookup: _Lookup, documents: Documents, *, patient: bool) -> Image:
    repository = lookup.repository
    digest = reference.version
    if not reference.is_pinned:
        digest = await repository.digest_of(reference.version, patient=patient)
    elif documents.find(repository, digest):
        await repository.check_access(digest)
    if lookup.image and lookup.image.pinned.version == digest:
        return lookup.image
    image = Image(reference._replace(version=digest), repository, documents)
    manifest = await _manifest_of(image, digest)
    for entry in manifest.manifests:
        if entry.platform and entry.platform.os == "linux":
            image.manifests.setdefault(entry.platform.architecture, entry.digest)
    if image.manifests:
        await image.config_for("amd64" if "amd64" in image.manifests else image.architectures[0])
    elif not manifest.manifests and (platform := await _platform_of(image, manifest)).os == "linux":
        image.configs[platform.architecture] = platform.config or Config()
    else:
        raise PodshedError("the image has no build for Linux")
    return image


async def _manifest_of(image: Image, digest: str) -> _Manifest:
    return _decode(await image.documents.fetch(image.repository, "manifests", digest), _Manifest)


async def _platform_of(image: Image, manifest: _Manifest) -> _Platform:
    if manifest.config is None:
        raise Unreadable("the registry's manifest is neither OCI nor Docker schema 2")
    return _decode(await image.documents.fetch(image.repository, "blobs", manifest.config.digest), _Platform)


def _decode(document: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(document, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Unreadable(f"can't read the registry's answer: {error}") from error
