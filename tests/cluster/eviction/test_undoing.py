"""A ReplicaSet that gets a pod back from a surge has one too many."""

import pytest

from tests.cluster.eviction.steps import (
    assert_back_in_its_replica_set,
    hold,
    in_time,
    name,
    set_ready,
    start_surge,
    stay,
    wait_blocked,
)
from tests.cluster.harness import build, wait_until
from tests.cluster.plugin.driving import plugin

pytestmark = pytest.mark.usefixtures("podshed")


def surge_with_two_ready(cluster):
    """Left to itself, the ReplicaSet would now remove the replacement, which has been ready for less long."""
    cluster.apply(build.budget("web", minAvailable=2))
    pod, replacement = start_surge(cluster)
    set_ready(cluster, replacement, True)
    wait_blocked(cluster, pod, "disruption budget web")
    return pod, replacement


@pytest.mark.parametrize("use", ["session", "hold"])
def test_the_replacement_stays_if_it_is_in_use(cluster, use):
    pod, replacement = surge_with_two_ready(cluster)
    if use == "session":
        cluster.open_session(replacement)
    else:
        hold(cluster, replacement, in_time(hours=1))
    assert f"safe for pod {name(replacement)}" in plugin(cluster, "clear", name(pod)).stdout
    cluster.wait_evicted(pod)
    stay(cluster, replacement)


def test_the_old_pod_stays_if_it_is_in_use_although_the_replica_set_would_rather_lose_it(cluster):
    pod, _ = surge_with_two_ready(cluster)
    cluster.kubectl("annotate", "pod", name(pod), "controller.kubernetes.io/pod-deletion-cost=-5")
    shell = cluster.open_session(pod)
    assert_back_in_its_replica_set(cluster, pod)
    assert shell.send("echo here") == "here\n"


def test_both_stay_for_as_long_as_both_are_in_use(cluster):
    pod, replacement = start_surge(cluster)
    hold(cluster, replacement, in_time(hours=1))
    shell = cluster.open_session(pod)
    wait_blocked(cluster, pod, f"taking it back would end pod {name(replacement)}")
    stay(cluster, pod, replacement)
    plugin(cluster, "release", name(replacement))
    assert_back_in_its_replica_set(cluster, pod)
    assert shell.send("echo here") == "here\n"


def test_scaling_to_zero_under_a_budget_leaves_no_pod(cluster):
    cluster.apply(build.budget("web", minAvailable=1))
    start_surge(cluster)
    cluster.kubectl("scale", "deployment/web", "--replicas=0")
    wait_until(lambda: not cluster.list("pods"))
