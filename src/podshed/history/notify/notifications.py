"""What there is to tell, made from a record and a key of its outbox. `data` is public."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from podshed.history.record import Event, PodRecord
from podshed.marks.changes import Changes

NOTIFIED = ("entered", "left", "tainted", "held", "blocked", "evicted", "cleared", "paused")
GIVE_UP_AFTER = timedelta(hours=24)


@dataclass(frozen=True, slots=True)
class Notification:
    id: str
    type: str
    at: datetime
    subject: str  # NAMESPACE/POD, or empty
    who: str
    detail: str
    data: msgspec.Raw


def notification_id(owner: str, key: str) -> str:
    return f"{owner}.{key}"


def about_pod(record: PodRecord, key: str) -> Notification | None:
    """None if the record has had to leave it out."""
    spec, (kind, _, session_id) = record.spec, key.partition(".")
    data: dict[str, object] = {"namespace": record.namespace, "pod": spec.pod}
    if event := next((each for each in spec.events if each.id == key), None):
        at, who, detail = event.at, event.who, event.detail
        data |= {"event": event} | ({"record": spec} if kind in ("evicted", "cleared") else {})
    elif session := next((each for each in spec.sessions if each.id == session_id), None):
        at, who, detail = session.started, session.who, session.detail
        data["session"] = session
        if kind == "left":
            changes = [each for each in spec.changes if each.container == session.container]
            at, detail = session.ended or at, "".join(map(_changes_detail, changes))
            data["changes"] = changes
    else:
        return None
    subject = f"{record.namespace}/{spec.pod.name}"
    return Notification(notification_id(spec.pod.uid, key), kind, at, subject, who, detail, _encoded(data))


def about_pause(owner: str, event: Event) -> Notification:
    identity, data = notification_id(owner, event.id), _encoded({"event": event})
    return Notification(identity, event.type, event.at, "", event.who, event.detail, data)


def _encoded(data: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(data))


def _changes_detail(changes: Changes) -> str:
    if changes.files is None:
        return "changes not known"
    names = [*changes.files[:3]]
    if more := len(changes.files) - len(names) + changes.more_files:
        names.append(f"{more} more")
    return (f"changed {', '.join(names)}" if names else "no changes seen") + (
        " so far" if changes.not_known else ""
    )
