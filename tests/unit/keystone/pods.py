"""Pods for the keystone rules. Times are seconds after the pod's creation."""

from datetime import UTC, datetime, timedelta

import msgspec

from podshed.kube.objects import Pod

KEYSTONE = "podshed.dev/keystone"
FINISH_WITH = "podshed.dev/finish-with"
CODES = "keystone.podshed.dev/"


def at(seconds):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def running(since=1):
    return {"running": {"startedAt": at(since)}}


def ended(code, when=60, *, since=1, reason="Error"):
    return {
        "terminated": {"exitCode": code, "reason": reason, "startedAt": at(since), "finishedAt": at(when)}
    }


def container(name, state=None, last=None, *, kind="regular"):
    """`kind` is regular, init or sidecar."""
    status = {
        "name": name,
        "state": state or running(),
        "lastState": last or {},
        "restartCount": int(bool(last)),
    }
    return kind, status


def pod(*containers, labels=None, annotations=None, policy="Always", sandbox=2, conditions=(), **metadata):
    """`sandbox` is when the present one was reported, or None for a kubelet that doesn't say."""
    spec, status = {"restartPolicy": policy}, {"phase": "Running", "conditions": [*conditions]}
    for kind, state in containers or (container("main"), container("guard")):
        specs, statuses = (
            ("containers", "containerStatuses")
            if kind == "regular"
            else ("initContainers", "initContainerStatuses")
        )
        spec.setdefault(specs, []).append(
            {"name": state["name"], "restartPolicy": "Always" * (kind == "sidecar")}
        )
        status.setdefault(statuses, []).append(state)
    if sandbox is not None:
        ready = {"type": "PodReadyToStartContainers", "status": "True", "lastTransitionTime": at(sandbox)}
        status["conditions"].append(ready)
    metadata |= {
        "labels": {KEYSTONE: "guard"} if labels is None else labels,
        "annotations": annotations or {},
    }
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, Pod)
