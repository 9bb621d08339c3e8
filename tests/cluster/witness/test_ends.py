"""Each test has another shell open on the node, so only a witness can end an exec."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.eviction.steps import LINGER, PLAIN, name, stay, under_rule
from tests.cluster.harness import annotations, build, holds_for, wait_until
from tests.cluster.harness.stalling import stalling
from tests.cluster.plugin.driving import plugin
from tests.cluster.witness.steps import (
    EVICTER,
    SETTLE,
    occupy_the_node,
    records,
    refusal_to_add,
    start,
    status,
    time_of,
    wait_ended,
    wait_watched,
    witness_states,
    witnesses,
)


@pytest.fixture(autouse=True)
def forgotten(cluster):
    return occupy_the_node(cluster)


def stays_open(cluster, pod, seconds=SETTLE + 3, index=-1):
    holds_for(seconds, lambda: "ended" not in records(cluster, pod)[index], "the session is open")


def test_a_pod_goes_after_its_own_last_session_and_the_other_pod_stays(cluster, forgotten):
    [pod] = cluster.start(PLAIN)
    first, second = cluster.open_session(pod), cluster.open_session(pod)
    first.end()
    stay(cluster, pod, seconds=SETTLE + LINGER + 3)
    assert status(cluster, pod)["waitingFor"] == "the session to end, which its witness will see"
    second.end()
    cluster.wait_evicted(pod)
    ends = wait_until(lambda: len(found := cluster.events(pod, "SessionEnded")) == 2 and found)
    assert all("known from: witness" in event["message"] for event in ends)
    assert len(cluster.events(pod, "SessionStarted")) == 2, "the witness is no session"
    assert cluster.current(forgotten)
    assert "ended" not in records(cluster, forgotten)[0]


def test_a_shell_gets_its_duration_and_a_command_that_was_never_seen_a_bound(cluster):
    shelled, listed = start(cluster, name="shelled"), start(cluster, name="listed")
    cluster.exec(listed, "ls")
    with cluster.open_session(shelled):
        wait_watched(cluster, shelled)
        stays_open(cluster, shelled, seconds=3)
        leaving = datetime.now(UTC)
    [shell], [command] = wait_ended(cluster, shelled), wait_ended(cluster, listed)

    assert (shell["endedBy"], shell.get("endIsBound")) == ("witness", None)
    assert time_of(shell, "ended") >= leaving
    assert (command["endedBy"], command["endIsBound"]) == ("witness", True)
    due = datetime.fromisoformat(annotations(cluster.get("pod", shelled))["podshed.dev/evict-at"])
    assert abs(due - time_of(shell, "ended") - timedelta(seconds=LINGER)) <= timedelta(seconds=1)
    for pod, words in ((shelled, " after "), (listed, " within ")):
        [row] = [line for line in plugin(cluster, "status", name(pod)).stdout.splitlines() if "exec " in line]
        assert words in row
        assert "(witness)" in row


def probe(seconds):
    return {"exec": {"command": ["sleep", str(seconds)]}, "periodSeconds": 1, "timeoutSeconds": 5}


DAEMON = {"exec": {"command": ["sh", "-c", "sleep 1000 >/dev/null 2>&1 & sleep 1"]}}
CROWDS = {
    "probes that never rest": [build.container("main", readinessProbe=probe(3), livenessProbe=probe(2))],
    "a hook's daemon": [build.container("main", lifecycle={"postStart": DAEMON})],
    "shared processes": [
        build.spec(shareProcessNamespace=True),
        build.container("proxy", readinessProbe=probe(2)),
    ],
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_other_processes_neither_hide_a_session_nor_pass_for_one(cluster, crowd):
    pod = start(cluster, *CROWDS[crowd])
    with cluster.open_session(pod, container="main") as shell:
        shell.send("sleep 1000 >/dev/null 2>&1 </dev/null &")
        stays_open(cluster, pod, seconds=SETTLE + 5)
    assert [record["endedBy"] for record in wait_ended(cluster, pod)] == ["witness"]
    assert len(witnesses(cluster, pod)) == 1
    assert status(cluster, pod)["changes"][0]["processes"] == ["sleep"]


@pytest.mark.parametrize("shared", [False, True])
def test_each_entered_container_has_its_own_witness(cluster, shared):
    sidecar = build.container("sidecar", init=True, restartPolicy="Always")
    pod = start(cluster, sidecar, build.container("idle"), build.spec(shareProcessNamespace=shared))
    first, second = (cluster.open_session(pod, container=each) for each in ("main", "sidecar"))
    wait_watched(cluster, pod, 2)
    first.end()
    assert wait_until(lambda: records(cluster, pod)[0].get("endedBy")) == "witness"
    stays_open(cluster, pod, seconds=3)
    second.end()
    assert wait_ended(cluster, pod)[1]["endedBy"] == "witness"
    assert sorted(each["targetContainerName"] for each in witnesses(cluster, pod)) == ["main", "sidecar"]


def test_a_session_that_another_webhook_holds_is_not_ended_before_it_starts(cluster):
    pod = start(cluster)
    with stalling(cluster, "exec", seconds=SETTLE - 1):
        shell = cluster.open_session(pod)
    stays_open(cluster, pod)
    shell.end()
    assert wait_ended(cluster, pod)[0]["endedBy"] == "witness"


def test_only_a_session_that_was_seen_to_begin_ends_before_settle(cluster, installation):
    installation.upgrade({"settle": "10m"})
    seen, held = start(cluster, name="seen"), start(cluster, name="held")
    with cluster.open_session(seen):
        wait_watched(cluster, seen)
        stays_open(cluster, seen, seconds=2)
    assert wait_ended(cluster, seen)[0]["endedBy"] == "witness"
    # To a witness, this could as well be an unrecorded exec, while the recorded one is still on its way.
    with stalling(cluster, "exec", seconds=3), cluster.open_session(held):
        stays_open(cluster, held, seconds=2)
    stays_open(cluster, held)


def test_a_witness_that_does_not_see_its_targets_processes_ends_nothing(cluster):
    model, pod = start(cluster, name="model"), start(cluster, under_rule("no-witness"))
    cluster.exec(model, "true")
    cluster.open_session(pod)
    # No process in its sight belongs to the container that it is told of, as in a PID namespace of its own.
    [witness] = wait_until(lambda: witnesses(cluster, model))
    witness["args"][8] = name(pod)
    cluster.allow(EVICTER, ["update"], ["pods/ephemeralcontainers"])
    assert refusal_to_add(cluster, pod, witness, user=EVICTER, dry_run=False) == ""
    wait_until(lambda: "can't see the container's processes" in status(cluster, pod)["waitingFor"])
    stays_open(cluster, pod)


def test_a_witness_says_nothing_of_an_attach(cluster):
    pod = start(cluster, build.container("main", stdin=True))
    with subprocess.Popen(cluster.command("attach", "-qi", name(pod)), stdin=subprocess.PIPE) as attached:
        try:
            wait_until(lambda: records(cluster, pod))
            cluster.exec(pod, "true")
            assert wait_until(lambda: records(cluster, pod)[1].get("endedBy")) == "witness"
            stays_open(cluster, pod, seconds=3, index=0)
        finally:
            attached.kill()


def test_a_session_ends_with_the_restart_of_its_container(cluster):
    pod = start(cluster)
    shell = cluster.open_session(pod)
    wait_watched(cluster, pod)
    shell.process.stdin.write(b"kill 1\n")
    shell.process.stdin.flush()
    [record] = wait_ended(cluster, pod)
    assert (record["endedBy"], record["endIsBound"]) == ("witness", True)
    assert len(witness_states(cluster, pod)) == 2
