"""The one watch loop: list, follow, and list again whenever the server has lost our place.

A watch can go silent without closing. The server is asked to end each one after a minute or two, so a longer
silence means a dead connection.
"""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic, TypeVar

import aiohttp
import msgspec

from podshed.kube.backoff import backoff
from podshed.kube.client import ApiError, Client, KubeError, Params
from podshed.kube.objects import Fields
from podshed.kube.resources import Resource

T = TypeVar("T")


WATCH_SECONDS = 60
SILENCE_MARGIN_SECONDS = 10


@dataclass(frozen=True)
class Listed(Generic[T]):
    """Everything that matches now. What the reader knew of and isn't here has been deleted."""

    objects: list[T]


@dataclass(frozen=True)
class Changed(Generic[T]):
    object: T


@dataclass(frozen=True)
class Removed(Generic[T]):
    """Deleted, or no longer matching the selector."""

    object: T


@dataclass(frozen=True)
class Interrupted:
    """The watch failed, and tries again if the reader goes on."""

    error: KubeError


class _Garbled(KubeError):
    pass


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(Fields, frozen=True):
    resource_version: str = ""


class _Versioned(Fields, frozen=True):
    metadata: _Version = _Version()
    code: int = 500


async def watch(
    client: Client,
    resource: Resource,
    namespace: str | None,
    *,
    into: type[T],
    labels: str = "",
    fields: str = "",
    since: str | None = None,
    on_connect: Callable[[], None] = lambda: None,
) -> AsyncGenerator[Listed[T] | Changed[T] | Removed[T] | Interrupted, None]:
    """Never ends. Wrap it in `contextlib.aclosing` if you may leave early.

    With `since`, a resource version, it follows from there and lists only if that is too old.
    """
    version = since
    failures = 0
    while True:
        asked = 0.0
        try:
            if version is None:
                objects: list[T] = []
                async for page in client.pages(resource, namespace, into=into, labels=labels, fields=fields):
                    objects += page.items or ()
                version = page.metadata.resource_version
                yield Listed(objects)
                del objects, page  # or they would stay in memory for as long as the watch runs
            params = {"resourceVersion": version, "labelSelector": labels, "fieldSelector": fields}
            changes = _follow(client, resource.path(namespace), params, into, on_connect)
            async with aclosing(changes):
                async for reached, change in changes:
                    version, failures = reached, 0
                    if change:
                        yield change
        except KubeError as error:
            asked = error.retry_after or 0.0
            status = error.status if isinstance(error, ApiError) else None
            # 410: our place is too old. 504: it is newer than the server's, as after a restore of etcd.
            if status in (410, 504) or isinstance(error, _Garbled):
                version = None
            if status != 410:
                yield Interrupted(error)
        await asyncio.sleep(asked + backoff(failures, first=0.1, longest=5))
        failures += 1


async def _follow(
    client: Client, path: str, params: Params, into: type[T], on_connect: Callable[[], None]
) -> AsyncGenerator[tuple[str, Changed[T] | Removed[T] | None], None]:
    """One connection's changes, each with its resource version. A bookmark has only the version."""
    seconds = random.randint(WATCH_SECONDS, 2 * WATCH_SECONDS)
    params = {**params, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
    silence = aiohttp.ClientTimeout(sock_connect=5, sock_read=seconds + SILENCE_MARGIN_SECONDS)
    try:
        async with client.stream("GET", path, params=params, timeout=silence) as response:
            on_connect()
            async for text in _lines(response):
                line = msgspec.json.decode(text, type=_Line)
                header = msgspec.json.decode(line.object, type=_Versioned)
                version = header.metadata.resource_version
                if line.type == "ERROR":
                    raise ApiError(header.code, bytes(line.object))
                if line.type == "BOOKMARK":
                    yield version, None
                else:
                    found = msgspec.json.decode(line.object, type=into)
                    yield version, Removed(found) if line.type == "DELETED" else Changed(found)
    except msgspec.DecodeError as error:
        raise _Garbled(f"can't read the watch of {path}: {error}") from error


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """aiohttp's own line reader refuses a line as long as a large object."""
    pieces: list[bytes] = []
    async for chunk in response.content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*pieces, end])
            pieces.clear()
        pieces.append(rest)
