import json
from functools import partial

import pytest

from tests.cluster.eviction.steps import (
    GATED,
    PLAIN,
    assert_back_in_its_replica_set,
    assert_four_leave_at_40_a_minute,
    gated,
    hold,
    in_time,
    mark,
    name,
    pause,
    pending,
    set_ready,
    start_surge,
    stay,
    taint,
    wait_blocked,
)
from tests.cluster.harness import audit_log, build, rules, run, wait_until
from tests.cluster.harness.namespace import is_ready
from tests.cluster.harness.node import evictions
from tests.cluster.plugin.driving import plugin

pytestmark = pytest.mark.lengthy
IDLE = build.unscheduled()


def test_a_pause_stops_everything_and_the_backlog_then_leaves_at_the_normal_pace(cluster, installation):
    before = {name(pod) for pod in installation.pods("evicter")}
    installation.upgrade({"policy": {"evictionsPerMinute": 40}})
    assert {name(pod) for pod in installation.pods("evicter")} == before
    surging, _ = start_surge(cluster)
    pause(installation, in_time(hours=1))
    assert_back_in_its_replica_set(cluster, surging)
    cluster.kubectl("delete", "deployment", "web")

    pods = [pending(cluster, build.deployment(f"app-{n}", IDLE))[0] for n in range(4)]
    taint(cluster, *pods)
    for pod in pods:
        wait_blocked(cluster, pod, "evictions are paused by oncall")
    assert installation.metric("evicter", "podshed_paused") == 1
    assert not evictions(cluster.namespace)

    pause(installation, in_time(seconds=2))  # a pause runs out by itself
    assert_four_leave_at_40_a_minute(cluster)


def test_a_bad_policy_is_named_and_the_last_good_one_stays(cluster, installation):
    stored = installation.get("configmap", "podshed-policy")["data"]
    installation.patch("configmap", "podshed-policy", {"data": {"policy.json": '{"lingre": "1h"}'}})
    try:
        words = "policy.lingre: no such key; did you mean linger?"
        # Another test's uninstall may have left a refusal of its own.
        refusals = partial(installation.events, "podshed-policy", "PolicyRefused")
        wait_until(lambda: any(words in event["message"] for event in refusals()))
        wait_until(lambda: installation.metric("evicter", "podshed_policy_valid") == 0)
        [pod] = pending(cluster, build.deployment("web", IDLE))
        taint(cluster, pod)
        cluster.wait_evicted(pod)
    finally:
        installation.patch("configmap", "podshed-policy", {"data": stored})


def test_force_after_deletes_what_a_budget_has_blocked_that_long(cluster, installation):
    installation.upgrade({"policy": {"forceAfter": "5s"}})
    cluster.apply(build.budget("strict", maxUnavailable=0))
    pod, other = cluster.start(build.deployment("strict", replicas=2))
    taint(cluster, pod)
    cluster.wait_evicted(pod)
    [blocked] = cluster.events(pod, "EvictionBlocked")
    assert "the pod will be deleted at" in blocked["message"]
    assert wait_until(lambda: cluster.events("strict", "ForceDeleted"))
    assert cluster.current(other)


def test_missing_rights_have_their_own_message(cluster, installation):
    role = next(
        role
        for role in installation.list("clusterroles")
        if "pods/eviction" in json.dumps(role) and "podshed" in name(role)
    )
    lacking = [rule for rule in role["rules"] if "pods/eviction" not in rule["resources"]]
    installation.patch("clusterrole", role, {"rules": lacking})
    try:
        [pod] = pending(cluster, build.deployment("web", IDLE))
        taint(cluster, pod)
        assert "pods/eviction" in wait_blocked(cluster, pod, "podshed lacks a right")
    finally:
        installation.patch("clusterrole", role, {"rules": role["rules"]})
    cluster.wait_evicted(pod)


def test_killing_the_leader_half_way_loses_nothing(cluster, installation):
    surging, replacement = start_surge(cluster)
    [entered] = cluster.start(build.stateful_set("db"))
    shell = cluster.open_session(entered)
    installation.kill(installation.leader())
    shell.end()
    set_ready(cluster, replacement, True)
    cluster.wait_evicted(surging)
    cluster.wait_evicted(entered)
    assert cluster.current(replacement)


def test_clear_gives_back_a_surging_pod_whose_taint_was_removed_with_no_evicter(cluster, installation):
    pod, _ = start_surge(cluster)
    installation.scale("evicter", 0)
    cluster.kubectl("label", "pod", name(pod), "podshed.dev/taint-")
    plugin(cluster, "clear", name(pod))
    assert_back_in_its_replica_set(cluster, pod)


def test_the_next_leader_finds_a_surging_pod_whose_taint_was_removed_meanwhile(cluster, installation):
    pod, _ = start_surge(cluster)
    installation.scale("evicter", 0)
    cluster.kubectl("label", "pod", name(pod), "podshed.dev/taint-")
    installation.scale("evicter", 1)
    assert_back_in_its_replica_set(cluster, pod)


def enter_unmarked(cluster, pod):
    def is_writable():
        return not cluster.kubectl(
            "label", "pod", name(pod), "a=b", "--dry-run=server", check=False
        ).returncode

    with rules.policy(cluster, "false", "frozen"):
        wait_until(lambda: not is_writable())
        cluster.exec(pod, "true", check=False)
    wait_until(is_writable)


@pytest.mark.parametrize("use", ["hold", "deferred session"])
def test_standing_down_leaves_a_surge_whose_undoing_would_end_a_pod_in_use(cluster, installation, use):
    pod, replacement = pods = start_surge(cluster)
    installation.scale("evicter", 0)
    hold(cluster, pod, in_time(hours=1))
    if use == "hold":
        hold(cluster, replacement, in_time(hours=1))
    else:
        enter_unmarked(cluster, replacement)
    log = run("podshed", "evicter", "--stand-down", "--namespace", "podshed").stderr
    assert "pod left behind" in log
    assert f"would end pod {name(replacement)}" in log
    stay(cluster, *pods)
    assert [*map(name, cluster.list("pods", "podshed.dev/surge"))] == [name(pod)]


def test_pods_that_wait_for_a_replacement_outlast_a_restart_of_their_kubelet(cluster, installation):
    # A kubelet that starts takes a pod for unready until its first probe has passed.
    probe = {"exec": {"command": ["sleep", "4"]}, "periodSeconds": 5, "timeoutSeconds": 20}
    slow = build.container("main", readinessProbe=probe)
    workload = build.deployment("web", GATED, slow, replicas=3, strategy={"type": "Recreate"})
    *tainted, _ = gated(cluster, workload, ready=2)
    taint(cluster, *tainted)
    wait_until(lambda: all(mark(cluster, pod, "blocked") for pod in tainted))

    def ready_since(pod):
        now = cluster.current(pod)
        assert now, f"{name(pod)} was evicted"
        return is_ready(now) and next(c for c in now["status"]["conditions"] if c["type"] == "Ready")

    before = [*map(ready_since, tainted)]
    installation.restart("kubelet")
    for pod, earlier in zip(tainted, before, strict=True):
        wait_until(
            lambda pod=pod, earlier=earlier: ready_since(pod) not in (False, earlier), "a blip to pass"
        )
    assert not evictions(cluster.namespace)


def test_rolling_back_from_a_dry_run_evicts_nothing_and_going_on_from_it_does(cluster, installation):
    installation.upgrade({"policy": {"dryRun": True}})
    [pod] = cluster.start(PLAIN)
    cluster.exec(pod, "true")
    wait_blocked(cluster, pod, "dry run")
    wait_until(lambda: installation.metric("evicter", "podshed_overdue_seconds", cause="dry-run") > 0)
    installation.upgrade({"policy": {"action": "mark"}})
    wait_until(lambda: not mark(cluster, pod, "blocked"))
    stay(cluster, pod)
    installation.upgrade()
    cluster.wait_evicted(pod)


def test_a_leader_that_wakes_up_after_its_lease_does_nothing(cluster, installation):
    old = installation.leader()
    [pod] = pending(cluster, build.deployment("web", IDLE))
    with installation.frozen(old):
        taint(cluster, pod)  # the frozen leader finds this in its watch when it wakes
        installation.leader(other_than=old)
        cluster.wait_evicted(pod)
    wait_until(lambda: "lost the lease" in installation.kubectl("logs", name(old)).stdout)
    assert installation.metric(old, "podshed_leader") == 0
    actors = {
        event["user"].get("extra", {}).get("authentication.kubernetes.io/pod-name", [""])[0]
        for event in audit_log(cluster.namespace)
        if event["user"]["username"].endswith(":podshed-evicter")
    }
    assert actors == {name(installation.leader())}
