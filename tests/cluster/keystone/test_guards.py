"""A keystone's exit ends its pod, and nothing that only looks like an exit does."""

import signal

import pytest

from tests.cluster.harness import annotations, build, holds_for, labels, run, wait_until
from tests.cluster.keystone.guards import (
    KEYSTONE,
    TAINT,
    blocked,
    guard,
    is_untouched,
    make_exit,
    obedient,
    processes_of,
    recorded_exit,
    restarted,
    said,
    wait_until_settled,
)

pytestmark = pytest.mark.usefixtures("podshed")


def start_all(cluster, *manifests):
    cluster.apply(*manifests)
    return [cluster.ready_pods(manifest["metadata"]["name"])[0] for manifest in manifests]


def test_every_kind_of_keystone_ends_its_pod(cluster):
    second = (obedient("second"), build.annotated({"keystone.podshed.dev/second": "failure"}))
    native, further, alone, greedy, bare = start_all(
        cluster,
        build.deployment("native", guard(init=True, restartPolicy="Always")),
        build.deployment("further", guard(), *second),
        build.stateful_set("alone", guard(name="main"), build.labelled({"test-policy": "keep-stateful"})),
        build.deployment("greedy", guard(codes="137", resources={"limits": {"memory": "32Mi"}})),
        build.pod("bare", guard(), build.annotated({"karpenter.sh/do-not-disrupt": "true"})),
    )

    make_exit(cluster, native, 0)
    make_exit(cluster, further, 1, "second")
    make_exit(cluster, alone, 42, "main")
    make_exit(cluster, greedy, "out of memory")
    make_exit(cluster, bare, 1)

    for pod in (native, further, alone, greedy, bare):
        cluster.wait_evicted(pod)
    assert "container guard exited with code 0" in said(cluster, "native", "Evicted")
    assert "container second exited with code 1" in said(cluster, "further", "Evicted")
    assert "container main exited with code 42" in said(cluster, "alone", "Evicted")
    assert "container guard exited with code 137" in said(cluster, "greedy", "Evicted")
    cluster.ready_pods("alone", other_than=[alone])


def test_only_a_failure_counts_for_a_plain_init_container(cluster):
    cluster.apply(build.pod("fails", guard("exit 3", init=True)))
    (passes,) = cluster.start(build.pod("passes", guard("exit 0", init=True)))

    assert "container guard exited with code 3" in said(cluster, "fails", "Evicted")
    holds_for(1, lambda: is_untouched(cluster, passes))


def test_other_containers_and_other_codes_restart_as_usual(cluster):
    (pod,) = cluster.start(build.deployment("web", obedient("main"), guard(codes="42, 137")))

    make_exit(cluster, pod, 42, "main")
    make_exit(cluster, pod, 1)
    restarted(cluster, pod, "main")
    restarted(cluster, pod)
    holds_for(1, lambda: is_untouched(cluster, pod))

    make_exit(cluster, pod, 42)
    cluster.wait_evicted(pod)


def test_a_keystone_waits_for_no_session_replacement_or_other_pod(cluster):
    pods = cluster.start(build.deployment("web", guard(), replicas=2))
    # Replacements can't even be created.
    cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    cluster.open_session(pods[0])

    for pod in pods:
        make_exit(cluster, pod, 42)

    for pod in pods:
        cluster.wait_evicted(pod)
    assert not cluster.events(reason="Replacing")
    assert not cluster.events(reason="EvictionBlocked")


def test_a_restarted_sandbox_and_a_deletion_are_not_exits(cluster):
    slow = build.container("main", "trap 'sleep 2; exit' TERM; sleep 100000 & wait")
    patient = build.spec(terminationGracePeriodSeconds=5)
    pair, alone, native, deleted = start_all(
        cluster,
        build.pod("pair", slow, guard(), patient, build.container("setup", "true", init=True)),
        build.pod("alone", guard(name="main")),
        build.pod("native", guard(init=True, restartPolicy="Always")),
        build.pod("deleted", slow, guard(), patient),
    )
    survivors = (pair, alone, native)

    for pod in survivors:
        wait_until_settled(pod)
        processes_of(pod)[0].signal(signal.SIGKILL)
    cluster.kubectl("delete", "pod", "deleted")
    for pod in survivors:
        restarted(cluster, pod, "main")

    holds_for(2, lambda: all(is_untouched(cluster, pod) for pod in survivors))
    assert not cluster.events(deleted, "KeystoneExited")
    make_exit(cluster, pair, 42)
    assert "exited with code 42" in said(cluster, pair, "Evicted")


def test_a_hold_keeps_the_pod_and_a_later_exit_does_not_erase_the_record(cluster):
    held, mistaken = cluster.start(build.deployment("web", guard(), replicas=2))
    names = [pod["metadata"]["name"] for pod in (held, mistaken)]

    def plugin(*arguments):
        run("podshed", *arguments, "--namespace", cluster.namespace)

    for pod, name in zip((held, mistaken), names, strict=True):
        plugin("hold", name, "--for", "1h", "--reason", "forensics")
        make_exit(cluster, pod, 42)
    blocked(cluster, mistaken, "forensics")
    restarted(cluster, mistaken)
    plugin("clear", names[1])
    make_exit(cluster, restarted(cluster, held), 1)

    def second_exit_shows():
        now = cluster.current(held)
        return any(
            state.get("terminated", {}).get("exitCode") == 1
            for status in now["status"]["containerStatuses"]
            for state in (status["state"], status["lastState"])
        )

    wait_until(second_exit_shows)
    kept = blocked(cluster, held, "forensics")
    assert labels(kept)[TAINT] == "evict"
    assert annotations(kept)["podshed.dev/reason"] == "keystone container guard exited with code 42"
    assert recorded_exit(kept) == ("guard", 42)

    plugin("release", names[0])
    cluster.wait_evicted(held)
    assert is_untouched(cluster, mistaken)


def test_a_budget_and_a_dry_run_stop_the_eviction_and_say_so(cluster, podshed):
    cluster.apply(build.budget("budgeted", minAvailable=1))
    budgeted, dry = start_all(
        cluster,
        build.deployment("budgeted", guard()),
        build.deployment("dry", guard(), build.labelled({"test-policy": "dry"})),
    )

    for pod in (budgeted, dry):
        make_exit(cluster, pod, 42)

    blocked(cluster, dry, "dry run")
    blocked(cluster, budgeted, "budget")
    assert "budget" in said(cluster, budgeted, "EvictionBlocked")
    wait_until(lambda: podshed.metric("evicter", "podshed_blocked_pods", source="keystone", cause="budget"))

    cluster.kubectl("delete", "poddisruptionbudget", "budgeted")
    cluster.wait_evicted(budgeted)
    assert cluster.current(dry)


def test_a_mistake_never_evicts_and_leaves_an_event(cluster):
    pods = start_all(
        cluster,
        build.pod("misnamed", guard(), build.labelled({KEYSTONE: "gaurd"})),
        build.pod("unreadable", guard(codes="42;43")),
        build.pod("unlabelled", obedient("guard"), build.annotated({"keystone.podshed.dev/guard": "any"})),
    )

    for pod in pods:
        make_exit(cluster, pod, 42)
    for pod in pods:
        restarted(cluster, pod)

    assert '"gaurd"' in said(cluster, "misnamed", "KeystoneMistake")
    assert '"42;43"' in said(cluster, "unreadable", "KeystoneMistake")
    holds_for(1, lambda: all(is_untouched(cluster, pod) for pod in pods))
