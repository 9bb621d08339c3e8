"""Keeping a record small. What is left out is counted, and a robot can't push out a person's one visit."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from podshed.history.record import Event, RecordedSession, RecordSpec
from podshed.marks.changes import Changes

T = TypeVar("T")

_KIB = 1024
_SESSION_BYTES = 64 * _KIB  # twice what a pod's marks hold
_EVENT_BYTES, _CHANGES_BYTES, _USER_BYTES, _IMAGE_BYTES = 24 * _KIB, 24 * _KIB, 8 * _KIB, 8 * _KIB
_PENDING_BYTES = 32 * _KIB
_MAX_CONTAINERS = 16


def trimmed(spec: RecordSpec, on_the_pod: Collection[str]) -> RecordSpec:
    """A session that is still on the pod stays, or the next observation would count it again."""
    sessions = _thinned(spec.sessions, _SESSION_BYTES, _session_sort, lambda each: each.id in on_the_pod)
    events = _thinned(spec.events, _EVENT_BYTES, _event_sort, lambda each: each is spec.events[-1])
    users = _first(spec.users, _USER_BYTES)
    return replace(
        spec,
        images=_first(spec.images, _IMAGE_BYTES),
        users=users,
        more_users=spec.more_users or users != spec.users,
        sessions=sessions,
        changes=tuple(_fitting(spec.changes)),
        events=events,
        omitted_events=spec.omitted_events + len(spec.events) - len(events),
    )


def latest(pending: Sequence[T]) -> tuple[T, ...]:
    """Of requests, or of an outbox."""
    return _first(pending[::-1], _PENDING_BYTES)[::-1]


def _session_sort(session: RecordedSession) -> Hashable:
    return session.who, session.how, session.container


def _event_sort(event: Event) -> Hashable:
    return event.type, event.by


def _size(item: object) -> int:
    return len(msgspec.json.encode(item)) + 1


def _thinned(
    items: Sequence[T], limit: int, sort_of: Callable[[T], Hashable], stays: Callable[[T], bool]
) -> tuple[T, ...]:
    """The oldest go first, beginning with those that have a later one of their sort."""
    kept, total, counts = dict(enumerate(items)), sum(map(_size, items)), Counter(map(sort_of, items))
    for at_least in (2, 1):
        for place, item in list(kept.items()):
            if total > limit and counts[sort_of(item)] >= at_least and not stays(item):
                total -= _size(kept.pop(place))
                counts[sort_of(item)] -= 1
    return tuple(kept.values())


def _first(items: Sequence[T], limit: int) -> tuple[T, ...]:
    total = 0
    return tuple(item for item in items if (total := total + _size(item)) <= limit)


def _fitting(changes: Sequence[Changes]) -> Iterator[Changes]:
    """An exec may name any container, so those with a report come first."""
    room = _CHANGES_BYTES
    for each in sorted(changes, key=lambda each: (each.as_of is None, each.container))[:_MAX_CONTAINERS]:
        if _size(each) > room:
            files, processes = len(each.files or ()), len(each.processes or ())
            each = Changes(
                each.container,
                "the record has no room for its names",
                each.as_of,
                more_files=each.more_files + files,
                more_processes=each.more_processes + processes,
            )
        room -= _size(each)
        yield each
