"""Workloads whose pods a surge can't replace, or that never have all their pods ready."""

import pytest

from tests.cluster.eviction.steps import (
    GATED,
    gated,
    name,
    set_ready,
    stay,
    taint,
    under_rule,
    wait_blocked,
)
from tests.cluster.harness import build, labels, wait_until

pytestmark = pytest.mark.usefixtures("podshed")


def managed(kind, api_version, manager_kind, manager_version, *modifiers):
    """What such a controller makes, without the controller."""
    workload = build.deployment("web", *modifiers) | {"kind": kind, "apiVersion": api_version}
    owner = {"apiVersion": manager_version, "kind": manager_kind, "name": "shop", "uid": "1"}
    workload["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    if kind == "ReplicationController":
        workload["spec"]["selector"] = {"app": "web"}
    return workload


ROLLOUT = "ReplicaSet", "apps/v1", "Rollout", "argoproj.io/v1alpha1"
DEPLOYMENT_CONFIG = "ReplicationController", "v1", "DeploymentConfig", "apps.openshift.io/v1"


@pytest.mark.parametrize("shape", [ROLLOUT, DEPLOYMENT_CONFIG], ids=lambda shape: shape[2])
def test_the_only_pod_of_another_kind_of_workload_stays_until_there_is_a_second(cluster, shape):
    [pod] = cluster.start(managed(*shape))
    taint(cluster, pod)
    assert "Run a second replica" in wait_blocked(cluster, pod, f"the only ready pod of {shape[2]} shop")
    stay(cluster, pod)
    cluster.kubectl("scale", shape[0], "web", "--replicas=2")
    cluster.wait_evicted(pod)


def test_a_rule_can_accept_the_outage(cluster):
    [pod] = cluster.start(managed(*ROLLOUT, under_rule("outage")))
    taint(cluster, pod)
    cluster.wait_evicted(pod)


def test_a_pod_that_a_service_selects_by_its_hash_keeps_that_label(cluster):
    [pod] = cluster.start(build.deployment("web"))
    cluster.kubectl("expose", "pod", name(pod), "--name=front", "--port=8080")
    taint(cluster, pod)
    wait_blocked(cluster, pod, "Service front selects pod-template-hash")
    assert "pod-template-hash" in labels(cluster.current(pod))
    cluster.patch("service", "front", {"spec": {"selector": {"pod-template-hash": None}}})
    cluster.wait_evicted(pod)
    assert cluster.events("web", "Replacing")


def test_a_deployment_with_a_replica_that_is_never_ready_gets_a_replacement_first(cluster):
    pod, standby = gated(cluster, build.deployment("web", GATED, replicas=2), ready=1)
    taint(cluster, pod)
    wait_blocked(cluster, pod, "waiting for its replacement")
    [new] = wait_until(
        lambda: [each for each in cluster.list("pods") if name(each) not in map(name, (pod, standby))]
    )
    set_ready(cluster, new, True)
    cluster.wait_evicted(pod)
    assert cluster.current(standby)


def test_a_rule_can_say_how_many_replicas_stand_by(cluster):
    fields = {"replicas": 2, "podManagementPolicy": "Parallel"}
    declared, _ = gated(cluster, build.stateful_set("a", GATED, under_rule("standby"), **fields), ready=1)
    undeclared, _ = gated(cluster, build.stateful_set("b", GATED, **fields), ready=1)
    taint(cluster, declared, undeclared)
    cluster.wait_evicted(declared)
    wait_blocked(cluster, undeclared, "waiting until the other pods of StatefulSet b are ready")
