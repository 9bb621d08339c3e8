"""The webhook that learns who changes marks, removes a marked pod or pauses evictions. It refuses nothing.

It is also the last look at a pod: its marks reach the record before they can go, even with no leader.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import msgspec
import structlog
from msgspec.structs import replace

from podshed.errors import PodshedError
from podshed.history import pauses, updates
from podshed.history.record import Event, PodRecord
from podshed.history.snapshot import mark_state
from podshed.history.store import NamespaceGone, RecordStore
from podshed.history.transitions import transitions
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import Client
from podshed.kube.denials import quote
from podshed.kube.objects import ConfigMap, Pod, PodKey
from podshed.kube.resources import PODS
from podshed.marks.identity import naming_extra
from podshed.marks.pod import read_marks
from podshed.marks.records import bounded
from podshed.service.admission import AdmissionRequest, Verdict

_PATIENCE_SECONDS = 3  # the API server waits for 5 s

log = structlog.get_logger()


@dataclass(frozen=True)
class HistoryWebhook:
    client: Client
    records: RecordStore
    pause_log: pauses.PauseLogStore
    clock: Clock = SYSTEM_CLOCK

    async def admit(self, request: AdmissionRequest) -> Verdict:
        if request.dry_run:
            return Verdict()
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await (self._pause if request.kind.kind == "ConfigMap" else self._pod)(
                    request, self.clock.now()
                )
        except NamespaceGone:
            pass
        except (PodshedError, TimeoutError) as error:
            what = {"operation": request.operation, "kind": request.kind.kind}
            where = {"namespace": request.namespace, "name": request.name}
            why = quote(error) or f"no answer within {_PATIENCE_SECONDS} s"
            log.error("request not recorded", user=request.user_info.username, error=why, **what, **where)
        return Verdict()

    async def _pod(self, request: AdmissionRequest, now: datetime) -> None:
        if request.sub_resource == "eviction":  # admission shows only the Eviction
            pod = await self.client.find(PODS, request.namespace, request.name, into=Pod, patience=0)
        else:
            pod = msgspec.json.decode(request.old_object, type=Pod)
        if pod and (change := change_for(request, pod, now)):
            await self.records.update(PodKey.of(pod), change)

    async def _pause(self, request: AdmissionRequest, now: datetime) -> None:
        old: ConfigMap | None = msgspec.json.decode(request.old_object, type=ConfigMap | None)
        new: ConfigMap | None = msgspec.json.decode(request.object, type=ConfigMap | None)
        if event := pauses.change_of(pauses.pause_in(old, now), pauses.pause_in(new, now), now):
            await self.pause_log.update(lambda known: pauses.announce(known, old, _signed(event, request)))


def change_for(request: AdmissionRequest, pod: Pod, now: datetime) -> Callable[[PodRecord], PodRecord] | None:
    before = read_marks(pod.metadata)
    if request.operation != "UPDATE":
        removal = _signed(Event("deleted", now, "unknown"), request)
        return partial(updates.announce_removal, pod=pod, request=removal) if before.marked else None
    after = read_marks(msgspec.json.decode(request.object, type=Pod).metadata)
    if not (before.marked or after.marked):
        return None
    requests = [_signed(each, request) for each in transitions(mark_state(before), mark_state(after), now)]
    is_by_hand = after.marked and (after.sessions, after.state.summary) != (
        before.sessions,
        before.state.summary,
    )

    def change(record: PodRecord) -> PodRecord:
        if is_by_hand:
            reason = "asked to change the marks of its sessions by hand"
            record = updates.note(
                record, pod, _signed(Event("edited", now, "unknown", reason=reason), request)
            )
        return updates.announce(record, pod, requests, now)

    return change if requests or is_by_hand else None


def _signed(event: Event, request: AdmissionRequest) -> Event:
    user = request.user_info
    return replace(
        event, attribution="admission", by=bounded(user.username), user_extra=naming_extra(user.extra)
    )
