"""Taking turns. Only the first in a line does any work, so a long line costs no more than a short one."""

from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Lines(Generic[Key]):
    """First come, first served, in any number of lines. A key stands in one of them at most."""

    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._lines: dict[Hashable, dict[Key, datetime | None]] = {}
        self._places: dict[Key, Hashable] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._places

    def first_since(self, line: Hashable, key: Key, now: datetime) -> datetime | None:
        """Join the line, or stay in it. None while others are ahead; the key is woken when they have left."""
        if self._places.get(key, line) != line:
            self.leave(key)
        self._places[key] = line
        waiting = self._lines.setdefault(line, {})
        waiting.setdefault(key, None)
        if next(iter(waiting)) == key:
            waiting[key] = waiting[key] or now
        return waiting[key]

    def leave(self, key: Key) -> None:
        if key not in self._places:
            return
        line = self._places.pop(key)
        waiting = self._lines[line]
        was_first = next(iter(waiting)) == key
        del waiting[key]
        if not waiting:
            del self._lines[line]
        elif was_first:
            self._wake(next(iter(waiting)))


class Pace(Generic[Key]):
    """A rate limit with no burst: a backlog leaves as evenly as anything else."""

    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._line = Lines(wake)
        self._last: datetime | None = None

    def __contains__(self, key: Key) -> bool:
        return key in self._line

    def slot(self, key: Key, per_minute: float, now: datetime) -> datetime | None:
        """When the key may go, or None while others are ahead."""
        if self._line.first_since("", key, now) is None:
            return None
        return max(now, self._last + timedelta(minutes=1) / per_minute) if self._last else now

    def use(self, key: Key, now: datetime) -> None:
        self._last = now
        self.leave(key)

    def leave(self, key: Key) -> None:
        self._line.leave(key)
