"""Without witnesses. A node's pods share its count of streams, so these tests need it to themselves."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.eviction.steps import LINGER, mark, name, state, stay, under_rule, wait_blocked
from tests.cluster.harness import annotations, build, labels, sessions, wait_until
from tests.cluster.harness.node import evictions

SETTLE = 5


@pytest.fixture(scope="module", autouse=True)
def _no_witnesses(module_installation):
    module_installation.upgrade({"witness": {"enabled": False}})


def label(cluster, pod):
    return labels(cluster.current(pod)).get("podshed.dev/session")


def test_a_pod_stays_under_an_open_session_and_is_replaced_after_it(cluster, module_installation):
    names = "left", "killed", "left-spdy", "killed-spdy", "db"
    cluster.apply(*map(build.deployment, names[:-1]), build.stateful_set("db"))
    left, killed, *_, db = pods = [cluster.ready_pods(app)[0] for app in names]
    shells = [cluster.open_session(pod, spdy="spdy" in app) for app, pod in zip(names, pods, strict=True)]
    for shell in shells:
        shell.send("touch /tmp/changed")
    cluster.exec(left, "true")  # a second session, which ends first

    stay(cluster, *pods, seconds=SETTLE + LINGER + 2)
    assert {label(cluster, pod) for pod in pods} == {"active"}
    assert not any(mark(cluster, pod, "evict-at") for pod in pods)

    for app, shell in zip(names, shells, strict=True):
        (shell.kill if "killed" in app else shell.end)()
    ended = datetime.now(UTC)
    times = wait_until(lambda: len(found := evictions(cluster.namespace)) == len(pods) and found)
    assert max(times.values()) - ended < timedelta(seconds=LINGER + 15)

    [successor] = cluster.ready_pods("db", other_than=[db])
    assert name(successor) == name(db)
    stay(cluster, successor)
    assert not [key for key in labels(successor) | annotations(successor) if "podshed" in key]
    [fresh] = cluster.ready_pods("killed", other_than=[killed])
    assert cluster.exec(fresh, "ls", "/tmp").stdout == ""


def test_25_execs_at_once_mark_25_pods_and_those_with_no_owner_stay(cluster, module_installation):
    cluster.apply(*(build.pod(f"pod-{n}", build.labelled({"app": "many"})) for n in range(24)))
    cluster.apply(build.deployment("marked", build.labelled({"tier": "x"}), under_rule("mark")))
    pods = cluster.ready_pods("many", 24) + cluster.ready_pods("marked")
    with ThreadPoolExecutor(25) as pool:
        list(pool.map(lambda n: cluster.exec(pods[n], "true", spdy=n % 2 == 1), range(25)))
    assert [len(sessions(pod)) for pod in cluster.list("pods")] == [1] * 25

    wait_until(lambda: len(cluster.list("pods", "podshed.dev/session=completed")) == 25)
    assert {s["endedBy"] for pod in cluster.list("pods") for s in sessions(pod).values()} == {"kubelet"}
    wait_blocked(cluster, pods[0], "nothing would replace it")
    stay(cluster, pods[0], pods[-1])
    assert not mark(cluster, pods[-1], "evict-at")
    assert not evictions(cluster.namespace)


def test_a_kubelet_that_cannot_be_read_ends_no_session(cluster, installation):
    [pod] = cluster.start(build.deployment("unknown", strategy={"type": "Recreate"}))
    account = installation.get("serviceaccount", "podshed-metrics")
    kept = {key: account["metadata"][key] for key in ("name", "labels", "annotations")}
    installation.kubectl("delete", "serviceaccount", "podshed-metrics")
    try:
        # The kubelet remembers a good token for a while, so start a leader that has none.
        leader = installation.leader()
        installation.kubectl("delete", "pod", name(leader))
        cluster.exec(pod, "true")
        assert "can't read the kubelet" in wait_until(lambda: state(cluster, pod).get("kubeletError"))
        stay(cluster, pod)
        assert label(cluster, pod) == "active"
        assert cluster.events(pod, "KubeletUnreadable")
    finally:
        installation.kubectl("create", "-f-", stdin=json.dumps({**account, "metadata": kept}))
    cluster.wait_evicted(pod)
