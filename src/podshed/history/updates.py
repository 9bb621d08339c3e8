"""What is learnt about a pod, applied to its record. Each update is pure, and may be applied twice."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from podshed.history import sessions
from podshed.history.limits import latest, trimmed
from podshed.history.notify.notifications import GIVE_UP_AFTER, NOTIFIED
from podshed.history.record import (
    TEXT_LENGTH,
    Event,
    Image,
    MarkState,
    PodRecord,
    RecordedSession,
    RecordSpec,
    Unsent,
)
from podshed.history.snapshot import Snapshot, snapshot_of
from podshed.history.transitions import named, transitions
from podshed.kube.objects import Pod, is_older
from podshed.marks.changes import Changes
from podshed.marks.pod import read_marks

REMOVALS = ("evicted", "deleted")
# The API server gives up on a request before this.
REQUEST_LIFETIME = timedelta(minutes=1)


def observe(record: PodRecord, pod: Pod, at: datetime) -> PodRecord:
    """The pod was like this at that time. A version that is older than the record's changes nothing."""
    progress, spec, version = record.progress, record.spec, pod.metadata.resource_version
    if is_older(version, progress.version):
        return record
    seen = snapshot_of(pod)
    requests = tuple(_still_possible(progress.requests, at, is_new_version=version != progress.version))
    if seen.marks.marked or not (spec.is_empty or spec.closed):
        spec = _with_snapshot(_reopened(spec), seen)
        events = [*_unlisted(spec, seen, progress.cleared_sessions, at), *_mark_events(record, seen, pod, at)]
        spec = _with_events(spec, events, version)
        spec = replace(spec, session_count=max(spec.session_count, progress.cleared_sessions + _count(seen)))
        if progress.marks.marked and not seen.marks.marked:
            progress = replace(progress, cleared_sessions=spec.session_count)
            spec = replace(sessions.end_all(spec, at, "clear"), fate=spec.fate or "cleared", closed=at)
        spec = sessions.end_missing(spec, seen.sessions, seen.folded, at)
        if seen.is_terminating and not spec.fate:
            spec, requests = _with_removal(spec, _removal(pod, progress.requests)), ()
        progress = replace(progress, marks=_remembered(progress.marks, seen.marks), digest=seen.digest)
    progress = replace(progress, version=version, requests=requests)
    return _finished(record, replace(record, spec=spec, progress=progress), seen.sessions, at)


def observe_last(record: PodRecord, pod: Pod, at: datetime) -> PodRecord:
    """A deleted pod's last version stands in for a record that went first, as with its namespace."""
    return observe(record, pod, at) if record.spec.is_empty else record


def announce(record: PodRecord, pod: Pod, requests: Sequence[Event], at: datetime) -> PodRecord:
    """These are about to be done to this version of the pod."""
    record = observe(record, pod, at)
    if record.progress.version != pod.metadata.resource_version:
        return record  # the write will fail on the newer version, and then come to admission again
    return _with_requests(
        record, [*(each for each in record.progress.requests if each not in requests), *requests]
    )


def announce_removal(record: PodRecord, pod: Pod, request: Event) -> PodRecord:
    """It replaces an earlier one. A pod that is going already is removed by whoever began that."""
    record = observe(record, pod, request.at)
    if record.spec.fate in REMOVALS:
        return record
    return _with_requests(
        record, [*(each for each in record.progress.requests if each.type not in REMOVALS), request]
    )


def note(record: PodRecord, pod: Pod, event: Event) -> PodRecord:
    """For what only admission can tell from podshed's own writes."""
    record = observe(record, pod, event.at)
    spec = _with_events(record.spec, [event], pod.metadata.resource_version)
    return _finished(record, replace(record, spec=spec), snapshot_of(pod).sessions, event.at)


def add_deferred(record: PodRecord, deferred: Sequence[RecordedSession], at: datetime) -> PodRecord:
    spec, known = record.spec, {each.id for each in record.spec.sessions}
    if not (new := [each for each in deferred if each.id not in known]):
        return record
    spec = sessions.with_sessions(_reopened(spec), new)
    return _finished(record, replace(record, spec=spec), deferred, at)


def close(record: PodRecord, at: datetime) -> PodRecord:
    """The pod no longer exists."""
    spec = record.spec
    if not (spec.is_empty or spec.fate):
        asked = [each for each in record.progress.requests if each.type in REMOVALS]
        spec = _with_removal(spec, asked[-1] if asked else Event("deleted", at, "unknown"))
    spec = spec if spec.is_empty else replace(spec, closed=spec.closed or at)
    return _finished(record, _with_requests(replace(record, spec=spec), ()), (), at)


def with_outbox(record: PodRecord, unsent: Sequence[Unsent]) -> PodRecord:
    return replace(record, progress=replace(record.progress, unsent=latest(unsent)))


def _with_requests(record: PodRecord, requests: Sequence[Event]) -> PodRecord:
    return replace(record, progress=replace(record.progress, requests=latest(requests)))


def _still_possible(requests: Sequence[Event], at: datetime, *, is_new_version: bool) -> Iterator[Event]:
    """An update is admitted for one version of the pod. An eviction isn't."""
    for request in requests:
        if at - request.at < REQUEST_LIFETIME and (request.type in REMOVALS or not is_new_version):
            yield request


def _reopened(spec: RecordSpec) -> RecordSpec:
    return replace(spec, fate="", closed=None) if spec.fate == "cleared" else spec


def _with_snapshot(spec: RecordSpec, seen: Snapshot) -> RecordSpec:
    spec = sessions.with_sessions(spec, seen.sessions)
    return replace(
        spec,
        pod=replace(seen.pod, workload=spec.pod.workload or seen.pod.workload),
        images=_images(spec.images, seen.images),
        users=tuple(dict.fromkeys((*spec.users, *(seen.folded.users if seen.folded else ())))),
        more_users=spec.more_users or bool(seen.folded and seen.folded.more_users),
        changes=_changes(spec.changes, seen),
    )


def _images(known: Sequence[Image], seen: Sequence[Image]) -> tuple[Image, ...]:
    """Each that has run. One that had no digest gives way to the same with one."""
    every = dict.fromkeys((*known, *seen))
    pulled = {replace(each, digest="") for each in every if each.digest}
    return tuple(each for each in every if each not in pulled)


def _changes(known: Sequence[Changes], seen: Snapshot) -> tuple[Changes, ...]:
    """That a pod is shutting down is not why its changes aren't known."""
    changes = {each.container: each for each in known}
    for each in seen.changes:
        if each.as_of or not seen.is_terminating or each.container not in changes:
            changes[each.container] = each
    return tuple(changes.values())


def _count(seen: Snapshot) -> int:
    return len(seen.sessions) + (seen.folded.count if seen.folded else 0)


def _unlisted(spec: RecordSpec, seen: Snapshot, cleared: int, at: datetime) -> Iterator[Event]:
    if seen.folded and (count := cleared + _count(seen) - spec.session_count) > 0:
        reason = f"{count} more sessions, of which the marks had kept only a summary"
        users = " or ".join(seen.folded.users)[:TEXT_LENGTH]
        yield Event("entered", at, "admission", users, reason=reason, value=str(count))


def _mark_events(record: PodRecord, seen: Snapshot, pod: Pod, at: datetime) -> Iterator[Event]:
    before = record.progress.marks
    for event in transitions(before, seen.marks, at):
        if event.type == "tainted" and before.taint is None:  # it may be from before there was a history
            event = replace(event, at=read_marks(pod.metadata).state.taint_seen or at)
        yield named(event, record.progress.requests)


def _remembered(before: MarkState, after: MarkState) -> MarkState:
    """A budget that blocks on and off is one event."""
    return replace(after, blocked_by=after.blocked_by or before.blocked_by) if after.marked else after


def _removal(pod: Pod, requests: Sequence[Event]) -> Event:
    metadata, disruption = pod.metadata, pod.condition("DisruptionTarget")
    assert metadata.deletion_timestamp
    at = metadata.deletion_timestamp - timedelta(seconds=metadata.deletion_grace_period_seconds)
    asked = [each for each in requests if each.type in REMOVALS and abs(each.at - at) < REQUEST_LIFETIME]
    event = asked[-1] if asked else Event("deleted", at, "unknown")
    why = disruption.reason[:TEXT_LENGTH] if disruption and disruption.status == "True" else ""
    return replace(event, reason=event.reason or why)


def _with_removal(spec: RecordSpec, event: Event) -> RecordSpec:
    return replace(_with_events(spec, [event], "pod"), fate=event.type)


def _with_events(spec: RecordSpec, events: Sequence[Event], occasion: str) -> RecordSpec:
    known = {each.id for each in spec.events}
    new = (replace(each, id=f"{each.type}.{occasion}") for each in events)
    return replace(spec, events=(*spec.events, *(each for each in new if each.id not in known)))


def _finished(
    before: PodRecord, after: PodRecord, on_the_pod: Sequence[RecordedSession], now: datetime
) -> PodRecord:
    """Put the news in the outbox, and keep the record within its limits."""
    spec = after.spec
    if spec.closed:
        spec = sessions.end_all(spec, spec.closed, "deletion")
    known = _notifiable(before.spec).keys() | {each.key for each in before.progress.unsent}
    news = sorted((at, key) for key, at in _notifiable(spec).items() if key not in known)
    unsent = (*after.progress.unsent, *(Unsent(key) for at, key in news if now - at < GIVE_UP_AFTER))
    return with_outbox(replace(after, spec=trimmed(spec, {each.id for each in on_the_pod})), unsent)


def _notifiable(spec: RecordSpec) -> dict[str, datetime]:
    return (
        {f"entered.{each.id}": each.started for each in spec.sessions}
        | {f"left.{each.id}": each.ended for each in spec.sessions if each.ended}
        | {each.id: each.at for each in spec.events if each.type in NOTIFIED}
    )
