"""A record's sessions: those that the marks show, and those that they no longer do."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from podshed.history.record import RecordedSession, RecordSpec
from podshed.marks.records import Summary


def with_sessions(spec: RecordSpec, seen: Sequence[RecordedSession]) -> RecordSpec:
    """Who came in, how and when is kept as it was first seen, whatever an admin makes of the mark."""
    sessions = {each.id: each for each in spec.sessions}
    for each in seen:
        first = sessions.get(each.id, each)
        sessions[each.id] = replace(
            first,
            on_behalf_of=each.on_behalf_of or first.on_behalf_of,
            application=each.application or first.application,
            ended=each.ended,
            ended_by=each.ended_by,
            end_is_bound=each.end_is_bound,
            deferred=each.deferred,
        )
    return replace(
        spec,
        sessions=tuple(sorted(sessions.values(), key=lambda each: (each.started, each.id))),
        session_count=spec.session_count + len(sessions) - len(spec.sessions),
        users=tuple(
            dict.fromkeys((*spec.users, *(name for each in sessions.values() for name in each.people)))
        ),
    )


def end_missing(
    spec: RecordSpec, seen: Sequence[RecordedSession], folded: Summary | None, at: datetime
) -> RecordSpec:
    """An open session leaves the marks by being folded, or because its request turned out to have failed."""
    present = {each.id for each in seen}

    def ended(session: RecordedSession) -> RecordedSession:
        if session.ended or session.deferred or session.id in present:
            return session
        if folded is None:
            return _ended(session, at, "withdrawal")
        if any((group.kind, group.rule) == (session.kind, session.rule) for group in folded.unended):
            return session
        return _ended(session, folded.last_ended or at, "summary")

    return replace(spec, sessions=tuple(map(ended, spec.sessions)))


def end_all(spec: RecordSpec, at: datetime, by: str) -> RecordSpec:
    return replace(
        spec, sessions=tuple(each if each.ended else _ended(each, at, by) for each in spec.sessions)
    )


def _ended(session: RecordedSession, at: datetime, by: str) -> RecordedSession:
    # A shell outlasts the clearing of its mark, so that time bounds nothing.
    return replace(session, ended=max(at, session.started), ended_by=by, end_is_bound=by != "clear")
