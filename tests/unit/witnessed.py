"""Pods with witnesses, as the API server shows them."""

import json

from tests.unit.pods import NOON, at, pod

ID = "c0ffee" * 2


def report(clear=40, quiet=0, sure=True, walk="whole", files=(), processes=(), more=0, matched=False):
    verdict = {"clear": round(clear * 100), "quiet": round(quiet * 100), "sure": sure, "matched": matched}
    counts = {"walk": walk, "files": len(files) + more, "processes": len(processes)}
    names = [f"p{name}" for name in processes] + [f"f{name}" for name in files]
    return "".join(f"{line}\n" for line in (json.dumps(verdict), json.dumps(counts), *names))


def exited(message, seconds=41, code=0, started=1):
    times = {"startedAt": at(seconds=started), "finishedAt": at(seconds=seconds)}
    return {"terminated": {"message": message, "exitCode": code, "reason": "Error" * bool(code), **times}}


RUNNING, KILLED = {"running": {}}, exited("", code=137)
BLIND, ASKS = exited('{"blind":true}\n', 1), exited('{"user":[999,998]}\n', 1)


def witness(state, container="main", added=NOON, container_id=ID):
    return {"targetContainerName": container, "args": [container_id, added.isoformat()]}, state


def witnessed(*witnesses, spec=None, running=("main", "other"), **metadata):
    """Each is a witness() or just its state. They are listed newest first, as after a strategic patch."""
    pairs = [each if isinstance(each, tuple) else witness(each) for each in witnesses]
    named = [(f"podshed-witness-{n}", *pair) for n, pair in enumerate(pairs, 1)][::-1]
    spec = {
        "nodeName": "n",
        "containers": [{"name": "main"}, {"name": "other"}],
        "ephemeralContainers": [{"name": name, **fields} for name, fields, _ in named],
        **(spec or {}),
    }
    status = {
        "containerStatuses": [
            {"name": name, "containerID": f"containerd://{ID}", "state": RUNNING} for name in running
        ],
        "ephemeralContainerStatuses": [{"name": name, "state": state} for name, _, state in named],
    }
    return pod(spec, status, **metadata)
