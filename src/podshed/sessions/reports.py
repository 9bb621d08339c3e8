"""One log line, one count and one Event for each session's start and end, from whoever wrote the mark."""

import msgspec
from prometheus_client import Counter

from podshed.kube.events import Events, reference
from podshed.kube.objects import Metadata
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS
from podshed.marks.pod import Marks
from podshed.marks.records import Session
from podshed.sessions.last_entries import LAST_ENTRIES

_NAME_LENGTH = 250  # leaves room in an Event for the rule that is quoted

_STARTED = Counter("podshed_sessions_started", "Sessions recorded.", ["kind", "action"])
_ENDED = Counter("podshed_sessions_ended", "Sessions ended, by how the end was learnt.", ["ended_by"])


def report_sessions(events: Events, pod: Metadata, before: Marks, after: Marks) -> None:
    """Call once `after` is stored. Pass it unfolded: a session that is missing counts as taken back."""
    about = reference(PODS, pod)
    for key, session in after.sessions.items():
        earlier = before.sessions.get(key)
        what = _what(session)
        if earlier is None:
            _log("session started", pod, key, session)
            _STARTED.labels(session.kind, session.action).inc()
            LAST_ENTRIES.note(pod.namespace)
            events.emit(
                pod.namespace,
                about,
                "SessionStarted",
                f"{session.who} opened a session: {what}",
                occasion=key,
            )
        elif session.on_behalf_of != earlier.on_behalf_of:
            _log("session attributed", pod, key, session)
        if not session.open and (earlier is None or earlier.open):
            _log("session ended", pod, key, session)
            _ENDED.labels(session.ended_by).inc()
            message = f"the session of {session.who} has ended: {what} (known from: {session.ended_by})"
            events.emit(pod.namespace, about, "SessionEnded", message, occasion=key)
        elif earlier and (session.ended, session.ended_by) != (earlier.ended, earlier.ended_by):
            _log("session corrected", pod, key, session)
    for key in before.sessions.keys() - after.sessions.keys():
        _log("session taken back", pod, key, before.sessions[key])
    if ended := sum(g.count for g in before.unended) - sum(g.count for g in after.unended):
        log_about(pod, "folded sessions ended", count=ended)


def report_pod_gone(pod: Metadata, marks: Marks) -> None:
    """Sessions that were still open end with their pod, and no mark is left to say so."""
    for key, session in marks.sessions.items():
        if session.open:
            _log("session ended", pod, key, session, endedBy="deletion")
            _ENDED.labels("deletion").inc()


def report_unrecorded(events: Events, pod: Metadata, session: Session, cause: str, *, deferred: bool) -> None:
    LAST_ENTRIES.note(pod.namespace)
    outlook = "It keeps trying, and won't evict the pod meanwhile" if deferred else "It won't try again"
    opened = f"{session.who[:_NAME_LENGTH]} opened a session ({_what(session)})"
    message = f"{opened}, but podshed can't mark the pod. {outlook}. The cause: {cause}"
    about, occasion = reference(PODS, pod), session.started.isoformat()
    events.emit(pod.namespace, about, "SessionNotRecorded", message, warning=True, occasion=occasion)


def _what(session: Session) -> str:
    return f"{session.kind} in container {session.container or '(none named)'}"


def _log(event: str, pod: Metadata, key: str, session: Session, **more: str) -> None:
    log_about(pod, event, session=key, **msgspec.to_builtins(session) | more)
