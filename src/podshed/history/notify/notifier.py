"""From outboxes to channels and back. An entry leaves its outbox only after every receiver has had it."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial

from podshed.history.notify.channel import Channel
from podshed.history.notify.formats import Message
from podshed.history.notify.notifications import Notification, notification_id
from podshed.history.notify.receivers import Receiver
from podshed.history.record import Unsent
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.service.tasks import together


class Notifier:
    """Lives for one term as the leader. `owner` tells one outbox from another, and is part of each id."""

    def __init__(
        self,
        receivers: Sequence[Receiver],
        post: Callable[[Receiver, Message], Awaitable[None]],
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._channels = [Channel(receiver, partial(post, receiver), clock) for receiver in receivers]

    async def run(self) -> None:
        await together(*(channel.run() for channel in self._channels))

    def remaining(self, owner: str, namespace: str | None, outbox: Sequence[Unsent]) -> tuple[Unsent, ...]:
        """The outbox as it should be stored."""
        left = []
        for entry in outbox:
            identity, owed = notification_id(owner, entry.key), list(self._owed(entry, namespace))
            done = [channel.receiver.name for channel in owed if channel.is_done(identity)]
            if len(done) < len(owed):
                left.append(Unsent(entry.key, (*entry.sent_to, *done)))
        return tuple(left)

    def send(
        self,
        owner: str,
        namespace: str | None,
        outbox: Sequence[Unsent],
        build: Callable[[str], Notification | None],
        on_done: Callable[[], None],
    ) -> None:
        """Never waits. `on_done` is called whenever `remaining` has become less."""
        for entry in outbox:
            identity = notification_id(owner, entry.key)
            channels = [channel for channel in self._owed(entry, namespace) if not channel.knows(identity)]
            notification = build(entry.key) if channels else None
            for channel in channels:
                if notification:
                    channel.add(notification, on_done)
                else:
                    channel.drop(identity, "its record had no room to keep it")
                    on_done()

    def _owed(self, entry: Unsent, namespace: str | None) -> Iterator[Channel]:
        for channel in self._channels:
            if channel.receiver.wants(entry.type, namespace) and channel.receiver.name not in entry.sent_to:
                yield channel
