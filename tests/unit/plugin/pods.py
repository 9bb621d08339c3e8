"""One pod with marks, for the tests of what the plugin shows and writes."""

from datetime import UTC, datetime, timedelta

import msgspec

from podshed.inputs.times import format_time
from podshed.kube.objects import Pod

NOW = datetime(2030, 1, 2, 12, tzinfo=UTC)


def at(minutes):
    return format_time(NOW + timedelta(minutes=minutes))


def session(user="first", **fields):
    usual = {"kind": "exec", "container": "main", "program": "sh", "action": "evict", "rule": ""}
    return {"user": user, "started": at(-10), "podUID": "u1", **usual, **fields}


def ended(user="first", **fields):
    return session(user, ended=at(-5), endedBy="kubelet", **fields)


def hold(minutes=60, by="first"):
    return {"hold_until": at(minutes), "hold_by": by, "hold_reason": "look"}


def pod(*sessions, name="web", taint=None, state=None, metadata=None, spec=None, status=None, **notes):
    annotations = {f"podshed.dev/{key.replace('_', '-')}": value for key, value in notes.items()}
    for number, record in enumerate(sessions):
        annotations[f"session.podshed.dev/s{number}"] = msgspec.json.encode(record).decode()
    if state:
        annotations["podshed.dev/state"] = msgspec.json.encode({"podUID": "u1", **state}).decode()
    own = {"name": name, "namespace": "shop", "uid": "u1", "resourceVersion": "7", "annotations": annotations}
    own["labels"] = {} if taint is None else {"podshed.dev/taint": taint}
    spec = spec or {"nodeName": "n1", "containers": [{"name": "main"}]}
    running = {"name": "main", "containerID": "c", "state": {"running": {}}}
    whole = {
        "metadata": own | (metadata or {}),
        "spec": spec,
        "status": status or {"containerStatuses": [running]},
    }
    return msgspec.convert(whole, Pod)
