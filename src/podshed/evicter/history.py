"""Keeping each marked pod's record up to date, on a queue of its own, so a slow write holds up no pod."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial, reduce
from typing import Any, TypeAlias

import msgspec
from prometheus_client import Counter

from podshed.evicter.pod_cache import PodCache
from podshed.evicter.pruner import prune
from podshed.history import updates
from podshed.history.index import RecordIndex
from podshed.history.notify.notifications import about_pod
from podshed.history.notify.notifier import Notifier
from podshed.history.record import NOT_WRITTEN_REASON, TEXT_LENGTH, Event, PodRecord, new_record
from podshed.history.retention import Retention
from podshed.history.snapshot import recorded, snapshot_of
from podshed.history.store import NamespaceGone, RecordStore
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import Client, KubeError
from podshed.kube.denials import quote
from podshed.kube.events import Events, reference
from podshed.kube.informer import Informer
from podshed.kube.leaderelection import NotLeader
from podshed.kube.objects import Metadata, Pod, PodKey
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS
from podshed.kube.workqueue import WorkQueue
from podshed.marks.deferred import Deferred
from podshed.service.tasks import is_set_within, together

Update: TypeAlias = Callable[[PodRecord], PodRecord]

# An eviction waits under its claim, which must have half of its 30 s left.
_PATIENCE_SECONDS = 10
_SHORTEST_PATIENCE_SECONDS = 1
_GATHER_SECONDS = 1.0
_MAX_UPDATES = 32
_GIVE_UP_AFTER = timedelta(hours=1)

_UNRECORDED = Counter("podshed_unrecorded_evictions", "Evictions that went on without their pod's record.")


@dataclass(slots=True, eq=False)
class _Observation:
    pod: Pod
    at: datetime

    def __call__(self, record: PodRecord) -> PodRecord:
        return updates.observe(record, self.pod, self.at)


@dataclass(slots=True)
class _Backlog:
    """Each version of the pod is kept until it is written: a later one may have folded a session away."""

    since: float
    updates: list[Update] = field(default_factory=list)
    digest: str = ""
    waiters: list[asyncio.Event] = field(default_factory=list)
    error: str = ""
    untried: _Observation | None = None
    """The last update, until a write has given its events their ids."""


class History:
    """Lives for one term as the leader. Without a retention, it keeps nothing."""

    def __init__(
        self,
        client: Client,
        store: RecordStore,
        events: Events,
        scopes: Sequence[str | None],
        pods: PodCache,
        notifier: Notifier,
        retention: Retention | None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._client, self._store, self._events, self._clock = client, store, events, clock
        self._pods, self._notifier, self._retention = pods, notifier, retention
        self.index = RecordIndex(client, scopes, self._compare)
        self._queue: WorkQueue[PodKey] = WorkQueue(self._attend)
        self._backlogs: dict[PodKey, _Backlog] = {}
        self._failing_since: dict[str, float] = {}  # by namespace
        self._is_synced = False

    async def run(self) -> None:
        if self._retention:
            pruning = prune(self.index, self._store, self._retention, self._clock)
            await together(self.index.run(), self._queue.run(), self._catch_up(), pruning)

    async def _catch_up(self) -> None:
        """Only with both listings is it known which records are behind. One that fails must stop nothing."""
        informers: list[Informer[Any]] = [*self.index.informers, *self._pods.informers]
        while not all(each.synced.is_set() or each.error for each in informers):
            await asyncio.sleep(0.1)
        self._is_synced = True
        for key in {*map(PodKey.of, self._pods.all()), *(entry.key for entry in self.index)}:
            self._compare(key)
            await asyncio.sleep(0)

    def notice(self, pod: Pod) -> None:
        """For each change that a watch reports."""
        key = PodKey.of(pod)
        if (
            self._is_synced
            and pod.metadata.deletion_timestamp
            and not self._pods.watched(key)
            and snapshot_of(pod).marks.marked
        ):
            self._add(key, partial(updates.observe_last, pod=pod, at=self._clock.now()))
        self._compare(key)

    def _compare(self, key: PodKey) -> None:
        """The pod or its record has changed."""
        if not self._is_synced:
            return
        pod, entry, backlog = self._pods.watched(key), self.index.get(key), self._backlogs.get(key)
        is_open = backlog is not None or (entry is not None and entry.spec.closed is None)
        known = backlog.digest if backlog and backlog.digest else entry and entry.progress.digest
        if pod and (seen := snapshot_of(pod)).digest != known and (seen.marks.marked or is_open):
            backlog = self._add(key, observation := _Observation(pod, self._clock.now()))
            backlog.digest, backlog.untried = seen.digest, observation
        elif pod and backlog and backlog.untried:
            backlog.untried.pod = pod  # it says the same, and in a flood two copies of each pod would add up
        elif (pod is None and is_open) or (entry and entry.has_work):
            self._add(key)

    def notice_deferred(self, key: PodKey, waiting: Sequence[Deferred]) -> None:
        if self._retention and waiting:
            sessions = [recorded(each.id, each.session, deferred=True) for each in waiting]
            self._add(key, partial(updates.add_deferred, deferred=sessions, at=self._clock.now()))

    async def before_eviction(self, key: PodKey, reason: str, how: str) -> None:
        """Returns once the record is complete, or that has taken too long. Call it with the pod claimed."""
        if not self._retention or (pod := await self._pods.current(key)) is None:
            return
        now, began, written = self._clock.now(), self._clock.monotonic(), asyncio.Event()
        request = Event("evicted", now, "podshed", reason=reason[:TEXT_LENGTH], value=how)
        backlog = self._add(key, partial(updates.announce_removal, pod=pod, request=request))
        backlog.waiters.append(written)
        self._queue.add(key, urgent=True)
        # Once the time has been spent in a namespace, its other pods don't each spend it again.
        left = self._failing_since.get(key.namespace, began) + _PATIENCE_SECONDS - began
        if not await is_set_within(written, max(left, _SHORTEST_PATIENCE_SECONDS)):
            self._failing_since.setdefault(key.namespace, began)
            _UNRECORDED.inc()
            why = backlog.error or "the API server is too slow"
            log_about(pod.metadata, "record not written", error=why)
            message = f"the eviction goes on, though this pod's record can't be written: {why}"
            self._events.emit(
                key.namespace, reference(PODS, pod.metadata), NOT_WRITTEN_REASON, message, warning=True
            )

    def _add(self, key: PodKey, update: Update | None = None) -> _Backlog:
        backlog = self._backlogs.setdefault(key, _Backlog(self._clock.monotonic()))
        if update:
            backlog.updates.append(update)
            backlog.untried = None
            if len(backlog.updates) > _MAX_UPDATES:
                del backlog.updates[1]  # the first has given its events their ids
        if not backlog.error:  # or the back-off would be cut short
            self._queue.add(key)
        return backlog

    async def _attend(self, key: PodKey) -> float | None:
        backlog = self._backlogs.setdefault(key, _Backlog(self._clock.monotonic() - _GATHER_SECONDS))
        if not backlog.waiters and (wait := backlog.since + _GATHER_SECONDS - self._clock.monotonic()) > 0:
            return max(wait, 0.01)
        batch, waiters, is_watched = list(backlog.updates), list(backlog.waiters), self._pods.watched(key)
        draft = backlog.untried = None

        def change(record: PodRecord) -> PodRecord:
            nonlocal draft
            record = reduce(lambda so_far, update: update(so_far), batch, record)
            unsent = self._notifier.remaining(key.uid, key.namespace, record.progress.unsent)
            draft = updates.with_outbox(record, unsent)
            return draft

        try:
            if not (batch and is_watched):
                batch.append(await self._look(key))
            record = await self._store.update(key, change)
            self._notify(key, record)
        except NamespaceGone:
            record = _without_past(change(new_record(*key)))
            self._notify(key, record)
        except NotLeader:
            raise
        except KubeError as error:
            self._failed(key, backlog, draft or _without_past(change(new_record(*key))), error)
            if key in self._backlogs:
                raise
            return None
        self._written(key, backlog, batch, waiters)
        # No watch tells that a request has failed, or that a pod with no label has gone.
        needs_look = record.progress.requests or not (
            is_watched or record.spec.closed or record.spec.is_empty
        )
        return updates.REQUEST_LIFETIME.total_seconds() if needs_look else None

    async def _look(self, key: PodKey) -> Update:
        now, pod = self._clock.now(), await self._client.find(PODS, key.namespace, key.name, into=Pod)
        if pod and pod.metadata.uid == key.uid:
            return _Observation(pod, now)
        return partial(updates.close, at=self._clock.now())

    def _notify(self, key: PodKey, record: PodRecord) -> None:
        def note_delivery() -> None:
            self._add(key)

        self._notifier.send(
            key.uid, key.namespace, record.progress.unsent, partial(about_pod, record), note_delivery
        )

    def _written(
        self, key: PodKey, backlog: _Backlog, batch: list[Update], waiters: list[asyncio.Event]
    ) -> None:
        self._failing_since.pop(key.namespace, None)
        for waiter in waiters:
            waiter.set()
        backlog.updates = [each for each in backlog.updates if each not in batch]
        backlog.waiters = [each for each in backlog.waiters if not each.is_set()]
        backlog.since, backlog.error = self._clock.monotonic(), ""
        if backlog.updates:
            self._queue.add(key)
        else:
            del self._backlogs[key]

    def _failed(self, key: PodKey, backlog: _Backlog, draft: PodRecord, error: KubeError) -> None:
        """Receivers hear of it all the same. Once its pod has long gone, the record goes to the log."""
        now, backlog.error = self._clock.monotonic(), quote(error)
        self._failing_since.setdefault(key.namespace, now)
        if now - backlog.since > _PATIENCE_SECONDS:
            self._notify(key, draft)
        if draft.spec.closed and now - backlog.since > _GIVE_UP_AFTER.total_seconds():
            about = Metadata(key.name, key.namespace, key.uid)
            log_about(about, "record lost", error=backlog.error, record=msgspec.to_builtins(draft.spec))
            del self._backlogs[key]


def _without_past(record: PodRecord) -> PodRecord:
    """Only the stored record knows whether a taint or a hold is news. These ids are the same without it."""
    unsent = tuple(each for each in record.progress.unsent if each.type in ("entered", "left", "evicted"))
    return updates.with_outbox(record, unsent)
