"""Events, written in the background: a slow or refused Event never holds up the work that it describes."""

import asyncio
import hashlib
from contextlib import suppress

import msgspec
import structlog
from cachetools import TTLCache

from podshed.errors import printable
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.inputs.times import format_time
from podshed.kube.client import ApiError, Client, KubeError, patiently
from podshed.kube.objects import Json, Metadata, Owner
from podshed.kube.resources import EVENTS, Resource

_BACKLOG = 1000
_MEMORY_SIZE, _MEMORY_SECONDS = 10_000, 60
_MESSAGE_LENGTH = 1000
_OCCASIONS_PER_MINUTE = 8

log = structlog.get_logger()


def reference(resource: Resource, metadata: Metadata) -> Owner:
    return Owner(resource.api_version, resource.kind, metadata.name, metadata.uid)


class Events:
    """Needs `create` on events. Nothing is sent unless `run` is running."""

    def __init__(self, client: Client, component: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self._client, self._component, self._clock = client, component, clock
        self._backlog: asyncio.Queue[Json] = asyncio.Queue(_BACKLOG)
        self._has_news = asyncio.Event()
        # Sending one again would only get a 409.
        self._stored = TTLCache[tuple[str, str], None](_BACKLOG, _MEMORY_SECONDS, clock.monotonic)
        self._occasions = TTLCache[int, list[str]](_MEMORY_SIZE, _MEMORY_SECONDS, clock.monotonic)

    def emit(
        self,
        namespace: str,
        about: Owner,
        reason: str,
        message: str,
        *,
        warning: bool = False,
        occasion: str = "",
    ) -> None:
        """The same words about one object on one occasion make one Event, however often they are said."""
        if occasion:  # a script that execs in a loop must not fill etcd
            recent = self._occasions.setdefault(hash((about.uid, reason, message)), [])
            if occasion not in recent and len(recent) < _OCCASIONS_PER_MINUTE:
                recent.append(occasion)
            if occasion not in recent:
                occasion, message = recent[0], f"more of these follow, in podshed's log alone: {message}"
        identity = "\0".join(filter(None, (about.uid, reason, message, occasion)))
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()
        now = format_time(self._clock.now())
        event = {
            "metadata": {"namespace": namespace, "name": f"{about.name[:200].rstrip('.-')}.{digest[:16]}"},
            "involvedObject": {
                "apiVersion": about.api_version,
                "kind": about.kind,
                "namespace": namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": printable(message)[:_MESSAGE_LENGTH],
            "source": {"component": self._component},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)
        self._has_news.set()

    async def run(self, delay: float = 0) -> None:
        """With a `delay`, the work that an Event describes has that head start."""
        try:
            while True:
                if self._backlog.empty():
                    self._has_news.clear()
                    await self._has_news.wait()
                    await asyncio.sleep(delay)
                await self._send(self._backlog.get_nowait())
        finally:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    while not self._backlog.empty():
                        await self._send(self._backlog.get_nowait())

    async def _send(self, event: Json) -> None:
        namespace, name = event["metadata"]["namespace"], event["metadata"]["name"]
        if (namespace, name) in self._stored:
            return
        try:
            await patiently(lambda: self._client.create(EVENTS, namespace, event, into=msgspec.Raw))
        except KubeError as error:
            if not (isinstance(error, ApiError) and error.status == 409):
                log.warning("can't write an event", reason=event["reason"], error=str(error))
                return
        self._stored[namespace, name] = None
