"""The engine's copy of an image, brought up to date first: a pod would run what the registry has now."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
import msgspec
from cachetools import TTLCache

from podshed.errors import PodshedError
from podshed.functions.broker.engine.client import Engine, EngineFailed
from podshed.oci.images import TAG_SECONDS, Config
from podshed.oci.logins import personal_logins
from podshed.oci.references import Reference
from podshed.oci.registry import Repository, speaks_plain_http

# podman's name for what was built on this machine.
_LOCAL = "localhost"
_MAX_REMEMBERED = 500


class LocalImage(msgspec.Struct, rename="pascal"):
    id: str
    repo_digests: list[str] | None = None
    config: Config | None = None


class LocalImages:
    def __init__(self, engine: Engine, http: aiohttp.ClientSession, insecure: Sequence[str]) -> None:
        self._engine, self._http, self._insecure = engine, http, insecure
        self._known = TTLCache[Reference, LocalImage](_MAX_REMEMBERED, TAG_SECONDS)
        self._locks = defaultdict[Reference, asyncio.Lock](asyncio.Lock)

    async def resolve(self, image: Reference, pull: str) -> LocalImage:
        async with self._locks[image]:
            if pull == "never":
                return await self._inspect(image)
            found = None if pull == "always" else self._known.get(image) or await self._if_current(image)
            if found is None:
                await self._pull(image)
                found = await self._inspect(image)
            if self._known.get(image) is not found:
                self._known[image] = found
            return found

    async def _if_current(self, image: Reference) -> LocalImage | None:
        try:
            found = await self._inspect(image)
        except EngineFailed:
            return None
        if not image.is_pinned and image.registry != _LOCAL:
            repository = Repository(self._http, image, self._insecure, personal_logins)
            with suppress(PodshedError):  # offline, or never pushed: go on with the image at hand
                digest = await repository.digest_of(image.version, patient=False)
                if not any(name.endswith(f"@{digest}") for name in found.repo_digests or ()):
                    return None
        return found

    async def _pull(self, image: Reference) -> None:
        if image.registry == _LOCAL:
            return
        is_plain = self._engine.is_podman and speaks_plain_http(image.registry, self._insecure)
        await self._engine.output("pull", "--quiet", *(["--tls-verify=false"] * is_plain), str(image))

    async def _inspect(self, image: Reference) -> LocalImage:
        answer = await self._engine.output("image", "inspect", str(image))
        try:
            return msgspec.json.decode(answer, type=tuple[LocalImage])[0]
        except (msgspec.DecodeError, UnicodeError) as error:
            raise PodshedError(f"can't read what {self._engine.name} says of the image: {error}") from error
