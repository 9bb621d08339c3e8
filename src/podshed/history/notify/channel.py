"""The queue of one receiver, so that none can delay another."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

import structlog
from cachetools import LRUCache
from prometheus_client import Counter, Gauge

from podshed.history.notify.cloudevents import CloudEvents
from podshed.history.notify.formats import Format, Message
from podshed.history.notify.notifications import GIVE_UP_AFTER, Notification
from podshed.history.notify.post import Undelivered
from podshed.history.notify.receivers import Receiver
from podshed.history.notify.slack import Slack
from podshed.inputs.clock import Clock
from podshed.kube.backoff import backoff

MAX_BYTES = 32 * 1024 * 1024

_FORMATS: dict[str, Format] = {"slack": Slack(), "cloudevents": CloudEvents()}
_OVERHEAD_BYTES = 1024
_REMEMBERED = 20_000
_BUSY_SPELL_SECONDS = 600
_ABOUT_THE_MESSAGE = (400, 413, 422)

_RESULTS = Counter(
    "podshed_notifications", "Notifications that were sent or dropped.", ["receiver", "result"]
)
_WAITING = Gauge("podshed_notifications_waiting", "Notifications that are yet to be sent.", ["receiver"])
_FAILING = Gauge(
    "podshed_receiver_failing", "1 while the last request to a receiver has failed.", ["receiver"]
)

log = structlog.get_logger()


def start_counting(receivers: Iterable[Receiver]) -> None:
    """Prometheus sees no increase in a counter that begins above zero."""
    for receiver in receivers:
        for result in ("sent", "dropped"):
            _RESULTS.labels(receiver.name, result)


class Channel:
    def __init__(self, receiver: Receiver, post: Callable[[Message], Awaitable[None]], clock: Clock) -> None:
        self.receiver, self._post, self._clock, self._format = (
            receiver,
            post,
            clock,
            _FORMATS[receiver.format],
        )
        self._waiting: dict[str, Notification] = {}
        self._on_done: dict[str, Callable[[], None]] = {}
        self._done = LRUCache[str, None](_REMEMBERED)
        self._bytes, self._since, self._has_work = 0, 0.0, asyncio.Event()
        self._sent_at: deque[float] = deque(maxlen=10)

    def is_done(self, identity: str) -> bool:
        """Sent, or given up on."""
        return identity in self._done

    def knows(self, identity: str) -> bool:
        return identity in self._waiting or identity in self._done

    def add(self, notification: Notification, on_done: Callable[[], None]) -> None:
        if not self._waiting:
            self._since = self._clock.monotonic()
        self._waiting[notification.id], self._on_done[notification.id] = notification, on_done
        self._bytes += _size(notification)
        self._has_work.set()
        while self._bytes > MAX_BYTES:
            self.drop(next(iter(self._waiting)), "too many are waiting")

    def drop(self, identity: str, why: str) -> None:
        log.error("notification dropped", receiver=self.receiver.name, id=identity, why=why)
        self._finish(identity, "dropped")

    def _finish(self, identity: str, result: str) -> None:
        _RESULTS.labels(self.receiver.name, result).inc()
        self._done[identity] = None
        if notification := self._waiting.pop(identity, None):
            self._bytes -= _size(notification)
            self._on_done.pop(identity)()
        if not self._waiting:
            self._has_work.clear()

    async def run(self) -> None:
        name, failures = self.receiver.name, 0
        _WAITING.labels(name).set_function(lambda: len(self._waiting))
        _FAILING.labels(name).set_function(lambda: failures > 0)
        try:
            while True:
                await self._until_due()
                message = self._format.message(self._waiting.values(), self.receiver.cluster)
                try:
                    await self._post(message)
                except Undelivered as error:
                    log.warning("can't notify", receiver=name, error=str(error), waiting=len(self._waiting))
                    self._after_failure(message, error)
                    failures += 1
                    await asyncio.sleep((error.asked_wait or 0) + backoff(failures - 1, first=1, longest=60))
                else:
                    failures = 0
                    self._sent_at.append(self._clock.monotonic())
                    for each in message.covers:
                        self._finish(each.id, "sent")
        finally:  # a standby must not repeat its last figures
            _WAITING.remove(name)
            _FAILING.remove(name)

    async def _until_due(self) -> None:
        while True:
            await self._has_work.wait()
            now = self._clock.monotonic()
            sent_ago = [now - at for at in self._sent_at if now - at < _BUSY_SPELL_SECONDS]
            if self._format.is_due(self._waiting.values(), now - self._since, sent_ago):
                return
            await asyncio.sleep(0.5)  # what arrives meanwhile may be more urgent

    def _after_failure(self, message: Message, error: Undelivered) -> None:
        if error.status in _ABOUT_THE_MESSAGE:  # it must not keep the others waiting
            for each in message.covers:
                if each.id in self._waiting:
                    self._waiting[each.id] = self._waiting.pop(each.id)
        oldest = self._clock.now() - GIVE_UP_AFTER
        for each in [each for each in self._waiting.values() if each.at < oldest]:
            self.drop(each.id, f"it could not be sent for a day: {error}")


def _size(notification: Notification) -> int:
    return len(notification.data) + len(notification.detail) + _OVERHEAD_BYTES
