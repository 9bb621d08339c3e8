"""What an audit event does to a pod's marks. Any order and repetition of events gives the same marks."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import msgspec

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.marks.records import Session
from podshed.marks.witness import is_witness
from podshed.policy.rules import Policy
from podshed.sessions.audit.records import AuditEvent
from podshed.sessions.entry import Entry, judge

# An object's times are rounded down to whole seconds.
_ROUNDING = timedelta(seconds=1)


@dataclass(frozen=True)
class Circumstances:
    policy: Policy
    now: datetime
    function_namespace: str = ""


def may_change_marks(event: AuditEvent) -> bool:
    """The start of a session that admission has recorded is no news, and not worth reading its pod."""
    return event.missed or event.refused or event.ended is not None


def apply_event(event: AuditEvent, pod: Pod, marks: Marks, given: Circumstances) -> Marks:
    if event.missed:
        return _record_missed(event, pod, marks, given)
    for session_id in event.session_ids:
        # An id never creates a session: one that isn't here was folded, cleared, or on an earlier pod.
        if session := marks.sessions.get(session_id):
            if not event.refused:
                marks = marks.with_session(session_id, _with_end(session, event, given.now))
            elif not _has_debug_container(pod, session):
                marks = _take_back(marks, session_id)
    return marks


def _with_end(session: Session, event: AuditEvent, now: datetime) -> Session:
    """The exact end replaces an estimate, so it doesn't matter which of them came first."""
    if event.ended is None or session.ended_by == "audit":
        return session
    return session.end(min(event.ended, now), "audit")


def _has_debug_container(pod: Pod, session: Session) -> bool:
    """A second try at `kubectl debug` has the id of the first, whose refusal may arrive later."""
    return session.kind == "debug" and session.container in (c.name for c in pod.spec.ephemeral_containers)


def _take_back(marks: Marks, session_id: str) -> Marks:
    marks = marks.without_session(session_id)
    # The evicter doesn't watch an unmarked pod, so it wouldn't tidy up.
    return marks if marks.marked else replace(marks.with_blocked("", ""), evict_at=None)


def _record_missed(event: AuditEvent, pod: Pod, marks: Marks, given: Circumstances) -> Marks:
    if _predates(event, pod, marks):
        return marks
    started = min(event.started, given.now)
    if known := marks.sessions.get(event.missed_id):
        # GKE dates each record by its own stage, so an end that came first stood in for the start.
        known = msgspec.structs.replace(known, started=min(known.started, started))
        return marks.with_session(event.missed_id, _with_end(known, event, given.now))
    entry = _entry(event, pod, marks, started)
    session = judge(entry, pod, given.policy, given.function_namespace) if entry else None
    if session is None:
        return marks
    session = _with_end(session, event, given.now)
    return marks if _is_in_summary(session, marks) else marks.with_session(event.missed_id, session)


def _predates(event: AuditEvent, pod: Pod, marks: Marks) -> bool:
    """Events have no pod UID. The second of a pod's creation could also be its predecessor's last."""
    created, cleared = pod.metadata.creation_timestamp, marks.state.cleared
    return bool((created and event.started < created + _ROUNDING) or (cleared and event.started < cleared))


def _entry(event: AuditEvent, pod: Pod, marks: Marks, started: datetime) -> Entry | None:
    parameters = event.parameters
    container: str | None = parameters.get("container", [""])[0]
    if event.kind == "debug":
        container = _added_debug_container(pod, marks, started)
    if container is None:
        return None
    command = parameters.get("command", []) if event.kind == "exec" else []
    who = event.person
    return Entry(event.kind, who.username, who.groups or (), container, command, started, who.extra or {})


def _added_debug_container(pod: Pod, marks: Marks, requested: datetime) -> str | None:
    """The event doesn't name it. The list only grows, so it is the first that wasn't there before."""
    others = {
        session.container
        for key, session in marks.sessions.items()
        if session.kind == "debug" and not key.startswith("audit-")
    }
    for status in pod.status.ephemeral_container_statuses:
        run = status.state.running or status.state.terminated
        if run and run.started_at and run.started_at + _ROUNDING < requested:
            others.add(status.name)
    names = (new.name for new in pod.spec.ephemeral_containers)
    return next((name for name in names if name not in others and not is_witness(name)), None)


def _is_in_summary(session: Session, marks: Marks) -> bool:
    """A folded session has lost its id. One that would tell nothing new is taken for a repeat."""
    summary = marks.state.summary
    if not (summary and summary.last_ended and session.ended):
        return False
    return (
        summary.first_started <= session.started
        and session.ended <= summary.last_ended
        and session.user in summary.users
        and (session.action != "evict" or session.rule in summary.rules_that_say_evict)
    )
