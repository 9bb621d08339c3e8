"""A record as the plugin reads it, and what happened in it in order."""

from collections.abc import Iterator
from datetime import datetime

from podshed.history.record import Event, RecordedSession, RecordSpec
from podshed.kube.objects import Fields


class _Metadata(Fields, frozen=True):
    namespace: str
    name: str


class Listed(Fields, frozen=True):
    metadata: _Metadata
    spec: RecordSpec


def timeline(spec: RecordSpec) -> list[RecordedSession | Event]:
    entries: list[RecordedSession | Event] = [*spec.sessions, *spec.events]
    return sorted(entries, key=lambda each: each.at if isinstance(each, Event) else each.started)


def times_of(spec: RecordSpec, now: datetime) -> Iterator[datetime]:
    """A session that is open is going on now."""
    for session in spec.sessions:
        yield from (session.started, session.ended or now)
    yield from (event.at for event in spec.events)


def omissions(spec: RecordSpec) -> str:
    counts = {"sessions": spec.session_count - len(spec.sessions), "events": spec.omitted_events}
    return " and ".join(f"{count} {what}" for what, count in counts.items() if count > 0)
