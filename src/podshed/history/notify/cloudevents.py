"""CloudEvents 1.0 in structured mode, one to a request."""

from collections.abc import Collection, Sequence

import msgspec

from podshed.history.notify.formats import Message
from podshed.history.notify.notifications import Notification


class CloudEvents:
    def is_due(self, waiting: Collection[Notification], waited: float, sent_ago: Sequence[float]) -> bool:
        return True

    def message(self, waiting: Collection[Notification], cluster: str) -> Message:
        first = next(iter(waiting))
        event = {
            "specversion": "1.0",
            "id": first.id,
            "source": f"/podshed/{cluster}".rstrip("/"),
            "type": f"dev.podshed.{first.type}",
            "time": first.at,
            **({"subject": first.subject} if first.subject else {}),
            "datacontenttype": "application/json",
            "data": first.data,
        }
        return Message([first], "application/cloudevents+json; charset=utf-8", msgspec.json.encode(event))
