"""One builder of pods and sessions for the tests of pure rules."""

from datetime import UTC, datetime, timedelta

import msgspec

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks, marks_patch
from podshed.marks.records import Session, State

UID = "uid-1"
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def at(**delta):
    return NOON + timedelta(**delta)


def pod(spec=None, status=None, **metadata):
    metadata = {"name": "web-1", "namespace": "shop", "uid": UID, "resourceVersion": "1", **metadata}
    spec = {"containers": [{"name": "main"}], **(spec or {})}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status or {}}, Pod)


def session(**fields):
    usual = {"user": "dev", "kind": "exec", "container": "main", "program": "sh", "started": NOON}
    return Session(**{**usual, "action": "evict", "rule": "", "pod_uid": UID, **fields})


def ended(time, **fields):
    return session(ended=time, ended_by="kubelet", **fields)


def marks(*sessions, **fields):
    return Marks(State(UID), {f"s{n}": each for n, each in enumerate(sessions)}, **fields)


def patched(metadata, wanted):
    """The metadata once the merge patch for these marks has been applied."""
    patch = (marks_patch(metadata, wanted) or {"metadata": {}})["metadata"]
    merged = {
        part: {k: v for k, v in (getattr(metadata, part) | patch.get(part, {})).items() if v is not None}
        for part in ("labels", "annotations")
    }
    return msgspec.structs.replace(metadata, **merged)
