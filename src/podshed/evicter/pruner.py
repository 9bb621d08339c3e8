"""Deleting the records that are past `keepFor` or `maxRecords`."""

import asyncio

import structlog
from prometheus_client import Counter

from podshed.history.index import RecordIndex
from podshed.history.retention import Retention, surplus
from podshed.history.store import RecordStore
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, KubeError

_SHORTEST_SECONDS, _LONGEST_SECONDS = 2, 60

_PRUNED = Counter("podshed_records_pruned", "PodRecords deleted for their age or count.", ["limit"])
_PRUNED.labels("age")
_PRUNED.labels("count")

log = structlog.get_logger()


async def prune(
    index: RecordIndex, store: RecordStore, retention: Retention, clock: Clock = SYSTEM_CLOCK
) -> None:
    interval, last = min(retention.keep_for.total_seconds(), _LONGEST_SECONDS), clock.monotonic()
    while True:
        await asyncio.sleep(_SHORTEST_SECONDS)
        if len(index) <= retention.max_records and clock.monotonic() < last + interval:
            continue
        last = clock.monotonic()
        for entry, limit in list(surplus(index, retention, clock.now())):
            try:
                await store.delete(
                    entry.metadata.namespace, entry.metadata.name, entry.metadata.resource_version
                )
                _PRUNED.labels(limit).inc()
            except KubeError as error:
                if not (isinstance(error, ApiError) and error.status == 409):  # its pod is marked again
                    log.warning("can't delete a record", pod=str(entry.key), error=str(error))
                    await asyncio.sleep(error.retry_after or _SHORTEST_SECONDS)
