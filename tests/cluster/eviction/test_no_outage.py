import json
import subprocess
from contextlib import contextmanager
from tempfile import TemporaryFile

import pytest

from tests.cluster.eviction.steps import (
    GATED,
    gated,
    mark,
    name,
    pending,
    set_ready,
    stay,
    taint,
    wait_blocked,
)
from tests.cluster.harness import audit_log, build, holds_for, wait_until
from tests.cluster.harness.namespace import is_ready

pytestmark = pytest.mark.usefixtures("podshed")


@contextmanager
def ready_counts(cluster):
    """Afterwards the list holds the number of ready pods, at first and after every change."""
    url = f"/api/v1/namespaces/{cluster.namespace}/pods"
    listed = json.loads(cluster.kubectl("get", "--raw", url).stdout)
    ready = {pod["metadata"]["uid"]: is_ready(pod) for pod in listed["items"]}
    counts = [sum(ready.values())]
    # A watch that names no version fails when the server's cache lags.
    url += f"?watch=true&resourceVersion={listed['metadata']['resourceVersion']}"
    with TemporaryFile() as output:
        with subprocess.Popen(cluster.command("get", "--raw", url), stdout=output) as watch:
            try:
                yield counts
            finally:
                watch.kill()
        output.seek(0)
        for event in (json.loads(line) for line in output if line.endswith(b"\n")):
            pod = event["object"]
            ready[pod["metadata"]["uid"]] = event["type"] != "DELETED" and is_ready(pod)
            counts.append(sum(ready.values()))


def test_ten_tainted_replicas_without_a_budget_never_have_fewer_than_nine_ready(cluster):
    pods = cluster.start(build.deployment("web", replicas=10))
    with ready_counts(cluster) as counts:
        taint(cluster, *pods)
        cluster.ready_pods("web", 10, other_than=pods, timeout=240)
    assert counts[0] == 10
    assert min(counts) == 9


def test_a_stateful_set_loses_one_pod_at_a_time(cluster):
    pods = cluster.start(build.stateful_set("db", replicas=3, podManagementPolicy="Parallel"))
    with ready_counts(cluster) as counts:
        taint(cluster, *pods)
        cluster.ready_pods("db", 3, other_than=pods, timeout=150)
    assert min(counts) == 2


def test_a_daemon_sets_pod_is_replaced(cluster):
    [pod] = cluster.start(build.daemon_set("agent"))
    taint(cluster, pod)
    cluster.ready_pods("agent", other_than=[pod])


def test_the_next_pod_waits_for_the_replacement_but_an_unready_one_need_not(cluster):
    first, second, unready = pods = gated(cluster, build.deployment("web", GATED, replicas=3), ready=2)
    taint(cluster, first)
    wait_blocked(cluster, first, "waiting until the other pods of Deployment web are ready")
    taint(cluster, unready)
    cluster.wait_evicted(unready)
    stay(cluster, first, second)

    [replacement] = wait_until(lambda: [p for p in cluster.list("pods") if name(p) not in map(name, pods)])
    set_ready(cluster, replacement, True)
    cluster.wait_evicted(first)


def test_pods_that_wait_for_a_replacement_outlast_a_blip_in_their_readiness(cluster):
    workload = build.deployment("web", GATED, replicas=3, strategy={"type": "Recreate"})
    *tainted, _ = gated(cluster, workload, ready=2)
    taint(cluster, *tainted)
    wait_until(lambda: all(mark(cluster, pod, "blocked") for pod in tainted))
    for pod in tainted:
        set_ready(cluster, pod, False)
    stay(cluster, *tainted, seconds=5)
    assert all(mark(cluster, pod, "blocked") for pod in tainted)


def test_a_budget_holds_is_reported_once_and_delays_no_other_workload(cluster, podshed):
    cluster.apply(build.budget("strict", maxUnavailable=0))
    pods = cluster.start(build.deployment("strict", replicas=2))
    taint(cluster, *pods)
    for pod in pods:
        wait_blocked(cluster, pod, "disruption budget strict allows no eviction now")
    assert podshed.metric("evicter", "podshed_blocked_pods", source="taint", cause="budget") >= 1

    [free] = pending(cluster, build.deployment("free", build.unscheduled()))
    versions = [cluster.current(pod)["metadata"]["resourceVersion"] for pod in pods]
    taint(cluster, free)
    cluster.wait_evicted(free)
    holds_for(3, lambda: [cluster.current(pod)["metadata"]["resourceVersion"] for pod in pods] == versions)
    tries = [e for e in audit_log(cluster.namespace, "eviction") if e["objectRef"]["name"] == name(pods[0])]
    assert len(tries) > 2
    assert all("dryRun" in event["requestURI"] for event in tries)
    assert len(cluster.events(pods[0], "EvictionBlocked")) == 1
    assert "claimed" not in mark(cluster, pods[0], "state")

    cluster.apply(build.budget("strict", maxUnavailable=1))
    cluster.ready_pods("strict", 2, other_than=pods)


def test_a_refused_pod_still_counts_as_refused_while_it_waits_its_turn_to_try_again(cluster, podshed):
    cluster.apply(build.budget("web", maxUnavailable=0))
    *tainted, other = gated(cluster, build.deployment("web", GATED, replicas=3), ready=3)
    taint(cluster, *tainted)
    for pod in tainted:
        wait_blocked(cluster, pod, "disruption budget web")

    set_ready(cluster, other, False)  # so the next to try keeps its turn, and the other stays behind it
    wait_until(lambda: any("the other pods" in mark(cluster, pod, "blocked") for pod in tainted))
    holds_for(3, lambda: podshed.metric("evicter", "podshed_blocked_pods", source="taint", cause="budget"))


def test_a_pod_under_two_budgets_says_so_and_gets_no_futile_replacement(cluster):
    second = build.budget("web", maxUnavailable=1)
    second["metadata"]["name"] = "second"
    cluster.apply(build.budget("web", maxUnavailable=1), second)
    [pod] = cluster.start(build.deployment("web"))
    taint(cluster, pod)
    wait_blocked(cluster, pod, "more than one disruption budget")
    assert len(cluster.list("pods")) == 1
