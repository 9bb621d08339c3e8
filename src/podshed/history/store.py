"""Reading and writing PodRecords. Each write is conditional, as the recorders and the evicter all write."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from prometheus_client import Counter

from podshed.history.record import POD_RECORDS, PodRecord, new_record
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.objects import PodKey

T = TypeVar("T")

_TRIES = 8

_WRITES = Counter("podshed_record_writes", "Tries at updating a PodRecord: ok or failed.", ["result"])
_WRITES.labels("ok")
_WRITES.labels("failed")


class NamespaceGone(KubeError):
    """Its records go with it."""


async def past_conflicts(attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(_TRIES - 1):
        try:
            return await attempt()
        except ApiError as error:
            if error.status != 409:
                raise
        await asyncio.sleep(random.uniform(0, 0.05))
    return await attempt()


class RecordStore:
    def __init__(self, client: Client, check: Callable[[], None] = lambda: None) -> None:
        """`check` is called before each write."""
        self._client, self._check = client, check

    async def update(self, key: PodKey, change: Callable[[PodRecord], PodRecord]) -> PodRecord:
        """`change` may be called again after a conflict."""
        try:
            return await past_conflicts(lambda: self._update(key, change))
        except KubeError as error:
            if isinstance(error, ApiError) and error.namespace_is_gone:
                raise NamespaceGone(str(error)) from error
            _WRITES.labels("failed").inc()
            raise

    async def _update(self, key: PodKey, change: Callable[[PodRecord], PodRecord]) -> PodRecord:
        client, blank = self._client, new_record(*key)
        where = POD_RECORDS, key.namespace, blank.metadata["name"]
        stored = await client.find(*where, into=PodRecord, patience=0)
        wanted = change(stored or blank)
        if wanted.spec.is_empty and not wanted.progress.requests:
            if stored:
                await self.delete(key.namespace, blank.metadata["name"], stored.metadata["resourceVersion"])
        elif stored is None:
            self._check()
            await client.create(POD_RECORDS, key.namespace, wanted, into=msgspec.Raw)
            _WRITES.labels("ok").inc()
        # A version that told nothing new isn't worth a write, unless a request refers to it.
        elif wanted != stored and (
            wanted.progress.requests or _without_version(wanted) != _without_version(stored)
        ):
            self._check()
            await client.replace(*where, wanted, into=msgspec.Raw)
            _WRITES.labels("ok").inc()
        return wanted

    async def delete(self, namespace: str, name: str, version: str) -> None:
        self._check()
        await self._client.delete(POD_RECORDS, namespace, name, preconditions={"resourceVersion": version})


def _without_version(record: PodRecord) -> PodRecord:
    return replace(record, progress=replace(record.progress, version=""))
