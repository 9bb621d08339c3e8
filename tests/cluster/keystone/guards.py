"""Containers that exit when a test tells them to. A signal does that, since an exec would mark the pod."""

import json
import signal
from datetime import UTC, datetime, timedelta

from devtools import processes
from tests.cluster.harness import annotations, build, labels, wait_until
from tests.cluster.harness.node import process_of

KEYSTONE = "podshed.dev/keystone"
FINISH_WITH = "podshed.dev/finish-with"
TAINT = "podshed.dev/taint"

_SIGNALS = {0: signal.SIGHUP, 1: signal.SIGUSR2, 42: signal.SIGUSR1, "out of memory": signal.SIGALRM}
OBEDIENT = (
    "trap 'exit 0' TERM HUP; trap 'exit 1' USR2; trap 'exec tail /dev/zero' ALRM; trap 'exit 42' USR1; "
    "sleep 100000 & wait"
)


def obedient(name, **fields):
    return build.container(name, OBEDIENT, **fields)


def guard(script=OBEDIENT, *, name="guard", codes=None, **fields):
    def modify(pod):
        build.container(name, script, **fields)(pod)
        build.labelled({KEYSTONE: name})(pod)
        if codes:
            build.annotated({f"keystone.podshed.dev/{name}": codes})(pod)

    return modify


def status_of(pod, container):
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    return next((status for status in statuses if status["name"] == container), {})


def _listening(cluster, pod, container):
    """The container's shell, once it has set its traps."""
    now = cluster.get("pod", pod)
    status = status_of(now, container)
    assert "running" in status.get("state", {}), status
    process = process_of({**now, "status": {"containerStatuses": [status]}}, container)
    caught = process.read("status").partition("SigCgt:")[2].split()[:1]
    assert caught and int(caught[0], 16) >> (signal.SIGUSR1 - 1) & 1 and process.name == "sh"  # noqa: PT018
    return process


def make_exit(cluster, pod, code, container="guard"):
    wait_until(lambda: _listening(cluster, pod, container)).signal(_SIGNALS[code])


def restarted(cluster, pod, container="guard", times=1):
    """The pod, once the kubelet runs the container again."""

    def runs_again():
        now = cluster.get("pod", pod)
        status = status_of(now, container)
        return status["restartCount"] >= times and "running" in status["state"] and now

    return wait_until(runs_again, f"{container} to be restarted")


def processes_of(pod):
    """The sandbox's process, then the containers'."""
    shim = process_of(pod).parent
    children = [process for process in processes.everything() if process.parent == shim]
    return sorted(children, key=lambda process: (process.started, process.pid))


def wait_until_settled(pod):
    """A container that stops within a second of its start is taken to have given up by itself."""
    starts = [status["state"]["running"]["startedAt"] for status in pod["status"]["containerStatuses"]]
    settled = datetime.fromisoformat(max(starts)) + timedelta(seconds=2)
    wait_until(lambda: datetime.now(UTC) > settled)


def is_untouched(cluster, pod):
    now = cluster.current(pod)
    return now is not None and TAINT not in labels(now) and "activeDeadlineSeconds" not in now["spec"]


def blocked(cluster, pod, words):
    """The pod, once podshed says that this is why it is still there."""

    def says_so():
        now = cluster.current(pod)
        assert words in annotations(now).get("podshed.dev/blocked", ""), annotations(now)
        return now

    return wait_until(says_so)


def recorded_exit(pod):
    found = json.loads(annotations(pod)["podshed.dev/state"])["keystone"]
    return found["container"], found["exitCode"]


def said(cluster, about, reason):
    """The messages of the object's Events of this reason, once there is one."""
    events = wait_until(lambda: cluster.events(about, reason), f"an Event {reason} on {about}")
    return " ".join(event["message"] for event in events)


def outcome(cluster, job):
    """Complete or Failed, once the Job is."""

    def ended():
        status = cluster.get("job", job)["status"]
        true = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
        assert true & {"Complete", "Failed"}, status
        return (true & {"Complete", "Failed"}).pop()

    return wait_until(ended, f"Job {job} to end")


def logs(cluster, pod, container):
    return cluster.kubectl("logs", pod["metadata"]["name"], f"--container={container}").stdout
