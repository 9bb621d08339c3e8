"""The log of pauses. As for a pod, admission leaves a request, and the stored pause confirms it."""

from collections.abc import Callable
from datetime import datetime

import msgspec
import structlog
from msgspec.structs import replace

from podshed.errors import PodshedError
from podshed.history.limits import latest
from podshed.history.record import TEXT_LENGTH, Event, Unsent
from podshed.history.store import past_conflicts
from podshed.history.transitions import as_written, named
from podshed.inputs.times import format_time
from podshed.installation import PAUSES_CONFIG_MAP
from podshed.kube.client import Client
from podshed.kube.events import Events, reference
from podshed.kube.objects import ConfigMap, is_older
from podshed.kube.resources import CONFIG_MAPS
from podshed.marks.records import Record, bounded
from podshed.policy.pause import Pause, read_pause

_KEY = "log.json"
_MAX_EVENTS = 50

log = structlog.get_logger()


class PauseLog(Record, frozen=True):
    events: tuple[Event, ...] = ()
    version: str = ""  # of the state ConfigMap as it was last observed
    pause: Pause | None = None
    requests: tuple[Event, ...] = ()
    unsent: tuple[Unsent, ...] = ()


def pause_in(state: ConfigMap | None, at: datetime) -> Pause | None:
    try:
        pause = read_pause(state.data if state else {})
    except PodshedError:  # it stops evictions all the same, until somebody removes it
        return Pause(datetime.max.replace(microsecond=0, tzinfo=at.tzinfo), reason="it can't be read")
    return pause and Pause(pause.until, bounded(pause.by), pause.reason[:TEXT_LENGTH])


def change_of(before: Pause | None, after: Pause | None, at: datetime) -> Event | None:
    """A pause that runs out was resumed by nobody."""
    if after == before:
        return None
    if after and after.until > at:
        return as_written(Event("paused", at, "unknown", reason=after.reason, until=after.until), after.by)
    return Event("resumed", at, "unknown") if before and before.until > at else None


def observe(known: PauseLog, state: ConfigMap | None, at: datetime) -> PauseLog:
    version, pause = state.metadata.resource_version if state else known.version, pause_in(state, at)
    if is_older(version, known.version) or (pause == known.pause and not known.requests):
        return known
    # A request is judged as of its own time, since a short pause may be over before a leader looks.
    asked_at = known.requests[-1].at if known.requests else at
    if (event := change_of(known.pause, pause, asked_at)) is None:
        requests = known.requests if version == known.version else ()
        return replace(known, version=version, pause=pause, requests=requests)
    event = replace(named(replace(event, at=at), known.requests), id=f"{event.type}.{version}")
    unsent = (*known.unsent, *([Unsent(event.id)] if event.type == "paused" else []))
    return PauseLog((*known.events, event)[-_MAX_EVENTS:], version, pause, (), latest(unsent))


def announce(known: PauseLog, state: ConfigMap | None, request: Event) -> PauseLog:
    known = observe(known, state, request.at)
    version = state.metadata.resource_version if state else known.version
    if is_older(version, known.version):
        return known
    return replace(known, version=version, requests=latest((*known.requests, request)))


class PauseLogStore:
    """Whoever writes an event to it also logs that."""

    def __init__(self, client: Client, events: Events, namespace: str) -> None:
        self._client, self._events, self._namespace = client, events, namespace

    async def update(self, change: Callable[[PauseLog], PauseLog]) -> PauseLog:
        return await past_conflicts(lambda: self._update(change))

    async def _update(self, change: Callable[[PauseLog], PauseLog]) -> PauseLog:
        where = CONFIG_MAPS, self._namespace, PAUSES_CONFIG_MAP
        stored = await self._client.get(*where, into=ConfigMap, patience=0)
        try:
            before = msgspec.json.decode(stored.data.get(_KEY, "{}"), type=PauseLog)
        except (msgspec.DecodeError, RecursionError) as error:
            log.warning("can't read the log of pauses, so it starts afresh", error=str(error))
            before = PauseLog()
        if (after := change(before)) != before:
            metadata = {"resourceVersion": stored.metadata.resource_version}
            patch = {"metadata": metadata, "data": {_KEY: msgspec.json.encode(after).decode()}}
            await self._client.patch(*where, patch, into=msgspec.Raw)
        for event in after.events:
            if event not in before.events:
                self._report(stored, event)
        return after

    def _report(self, stored: ConfigMap, event: Event) -> None:
        until = format_time(event.until) if event.until else None
        who = {"user": event.by or None, "userExtra": event.user_extra, "attribution": event.attribution}
        log.info(f"evictions {event.type}", until=until, reason=event.reason or None, **who)
        message = f"{event.who} {event.type} evictions" + (f" until {until}: {event.reason}" if until else "")
        about, reason = reference(CONFIG_MAPS, stored.metadata), f"Evictions{event.type.title()}"
        self._events.emit(self._namespace, about, reason, message, occasion=event.id)
