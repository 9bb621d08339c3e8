"""What the tests of eviction do over and over."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from tests.cluster.harness import annotations, build, holds_for, labels, wait_until
from tests.cluster.harness.namespace import is_ready
from tests.cluster.harness.node import evictions
from tests.cluster.harness.stalling import stalling

LINGER = 2
PLAIN = build.deployment("web", strategy={"type": "Recreate"})
GATED = build.spec(readinessGates=[{"conditionType": "example.com/ready"}])


def name(thing):
    return thing["metadata"]["name"]


def under_rule(rule):
    """The local cluster's policy has a rule for each of these labels."""
    return build.labelled({"test-policy": rule})


def taint(cluster, *pods, value="evict"):
    cluster.kubectl("label", "pod", *map(name, pods), f"podshed.dev/taint={value}", "--overwrite")


def in_time(**delta):
    return (datetime.now(UTC) + timedelta(**delta)).strftime("%Y-%m-%dT%H:%M:%SZ")


def mark(cluster, pod, key):
    now = cluster.current(pod)
    assert now, f"{name(pod)} was evicted"
    return annotations(now).get(f"podshed.dev/{key}", "")


def state(cluster, pod):
    return json.loads(mark(cluster, pod, "state") or "{}")


def wait_blocked(cluster, pod, words):
    def says_so():
        blocked = mark(cluster, pod, "blocked")
        assert words in blocked, blocked
        return blocked

    return wait_until(says_so, f"{name(pod)} to be blocked by {words!r}")


def stay(cluster, *pods, seconds=LINGER + 2):
    holds_for(seconds, lambda: all(cluster.current(pod) for pod in pods), "the pods stay")


def pending(cluster, workload):
    """Apply a workload of unscheduled pods, and return them."""
    cluster.apply(workload)
    wanted = workload["spec"].get("replicas", 1)
    return wait_until(lambda: len(pods := cluster.list("pods", f"app={name(workload)}")) == wanted and pods)


def log_lines(release, component, pod):
    lines = (json.loads(line) for line in release.logs(component).splitlines())
    return [line for line in lines if line.get("podUID") == pod["metadata"]["uid"]]


def hold(cluster, pod, until):
    cluster.allow("oncall", ["get", "patch"], ["pods"])
    notes = (
        f"podshed.dev/hold-until={until}",
        "podshed.dev/hold-by=oncall",
        "podshed.dev/hold-reason=forensics",
    )
    cluster.kubectl("annotate", "pod", name(pod), *notes, "--overwrite", user="oncall")


def pause(release, until):
    record = json.dumps({"until": until, "by": "oncall", "reason": "incident"}) if until else None
    release.patch("configmap", "podshed-state", {"data": {"pause": record}})


def set_ready(cluster, pod, ready):
    """For a pod that is GATED."""
    condition = {"type": "example.com/ready", "status": str(ready)}
    patch = json.dumps({"status": {"conditions": [condition]}})
    cluster.kubectl("patch", "pod", name(pod), "--subresource=status", "-p", patch)
    wait_until(lambda: is_ready(cluster.current(pod)) == ready)


def gated(cluster, workload, *, ready):
    """Apply a GATED workload, and return its pods, of which the first so many are ready."""
    pods = pending(cluster, workload)
    for pod in pods[:ready]:
        set_ready(cluster, pod, True)
    return pods


def enter_at_the_last_moment(cluster, pod):
    """Taint the pod, and open a shell while its eviction is being tried in a dry run."""
    with stalling(cluster, "eviction", dry_run=True) as has_arrived:
        taint(cluster, pod)
        wait_until(has_arrived)
        return cluster.open_session(pod)


def start_surge(cluster, **fields):
    """A tainted pod, and its replacement, which is not ready until the test says so."""
    [pod] = gated(cluster, build.deployment("web", GATED, **fields), ready=1)
    taint(cluster, pod)
    [replacement] = wait_until(lambda: cluster.list("pods", "!podshed.dev/taint"))
    return pod, replacement


def assert_back_in_its_replica_set(cluster, pod):
    wait_until(lambda: [name(each) for each in cluster.list("pods")] == [name(pod)])
    now = cluster.current(pod)
    assert now["metadata"]["ownerReferences"] == pod["metadata"]["ownerReferences"]
    assert labels(now)["pod-template-hash"] == labels(pod)["pod-template-hash"]


def assert_four_leave_at_40_a_minute(cluster):
    times = wait_until(lambda: len(found := evictions(cluster.namespace)) == 4 and sorted(found.values()))
    assert (times[-1] - times[0]).total_seconds() > 3  # three gaps of 1.5 s, less any delay of the first
    assert all(earlier < later for earlier, later in pairwise(times))
