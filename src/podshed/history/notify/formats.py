"""What a channel needs of a format."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from podshed.history.notify.notifications import Notification


class Message(NamedTuple):
    covers: Sequence[Notification]
    content_type: str
    body: bytes


class Format(Protocol):
    def is_due(self, waiting: Collection[Notification], waited: float, sent_ago: Sequence[float]) -> bool:
        """The oldest has `waited` so many seconds, and recent messages were `sent_ago`."""

    def message(self, waiting: Collection[Notification], cluster: str) -> Message: ...
