"""One life of an installation: uninstalled with Helm, then back as plain manifests, strict and confined."""

import json
from contextlib import contextmanager

import pytest

from tests.cluster.eviction.steps import assert_four_leave_at_40_a_minute, in_time, name, pending, taint
from tests.cluster.harness import Cluster, annotations, build, labels, run, sessions, wait_until
from tests.cluster.plugin.driving import plugin_json

RECORDER = "system:serviceaccount:podshed:podshed-recorder"
HASH = "pod-template-hash"
# A replacement waits for a file that nobody makes, so a surge lasts.
PROBE = {"exec": {"command": ["test", "-e", "/dev/shm/ready"]}, "periodSeconds": 1, "timeoutSeconds": 60}
NEVER_READY_AGAIN = build.container("main", readinessProbe=PROBE)


@pytest.mark.lengthy
def test_uninstalling_leaves_nothing_behind_and_plain_manifests_work(installation, cluster):
    with installation.reinstalled_afterwards():
        uninstall_during_a_surge(cluster)
        backlog = cluster.new_namespace()
        leave_four_overdue(backlog)
        values = {"strict": True, "injectedKeys": ["team"], "policy": {"evictionsPerMinute": 40}}
        values["namespaces"] = [cluster.namespace, backlog.namespace, "kube-system"]
        values |= {part: {"enabled": False} for part in ("actions", "functions", "argocd")}
        values |= {component: {"replicas": 1} for component in ("recorder", "evicter")}
        template = ["helm", "template", "podshed", installation.chart, "--namespace=podshed"]
        manifests = run(*template, *installation.value_flags, "--values=-", stdin=json.dumps(values)).stdout
        try:
            use_plain_manifests(installation, cluster, manifests)
            assert_four_leave_at_40_a_minute(backlog)
        finally:
            run("kubectl", "delete", "--filename=-", "--ignore-not-found", stdin=manifests)


@contextmanager
def ending_a_surge(cluster):
    """The block has to give a pod whose replacement is starting back to its ReplicaSet."""
    cluster.apply(build.deployment("web", NEVER_READY_AGAIN, build.labelled({"test-policy": "mark"})))
    [pod] = wait_until(lambda: cluster.list("pods", "app=web"))
    wait_until(lambda: cluster.exec(pod, "touch", "/dev/shm/ready"))
    cluster.ready_pods("web")
    cluster.kubectl("label", "pod", pod["metadata"]["name"], "podshed.dev/taint=evict")
    wait_until(lambda: HASH not in labels(cluster.get("pod", pod)), "a surge")

    yield

    assert labels(cluster.get("pod", pod))[HASH] == labels(pod)[HASH]
    wait_until(lambda: len(cluster.list("pods", "app=web")) == 1, "the ReplicaSet to drop the extra pod")
    cluster.kubectl("delete", "deployment", "web", "--cascade=foreground")


def uninstall_during_a_surge(cluster):
    with ending_a_surge(cluster):
        run("helm", "uninstall", "podshed", "--namespace=podshed")
    kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles,clusterrolebindings"
    assert [name(each) for each in cluster.list(kinds, "app.kubernetes.io/name=podshed")] == [
        "podshed-history"
    ]
    bindings = cluster.list("validatingadmissionpolicybindings", "app.kubernetes.io/name=podshed")
    assert {name(each) for each in bindings} - {"podshed-actions-requester"} == {"podshed-records"}
    [record] = plugin_json(cluster, "history")["records"]
    assert (record["pod"]["workload"], record["users"]) == ("Deployment/web", ["admin"])


def leave_four_overdue(cluster):
    """As an installation that ended an hour ago would have."""
    for number in range(4):
        [pod] = pending(cluster, build.deployment(f"overdue-{number}", build.unscheduled()))
        state = json.dumps({"podUID": pod["metadata"]["uid"], "taintSeen": in_time(hours=-1)})
        cluster.kubectl("annotate", "pod", name(pod), f"podshed.dev/state={state}")
        taint(cluster, pod)


def use_plain_manifests(installation, cluster, manifests):
    outside = cluster.new_namespace()
    run("kubectl", "apply", "--filename=-", stdin=manifests)
    [inside_pod] = cluster.start(build.pod("inside"))
    [outside_pod] = outside.start(build.pod("outside"))
    system = Cluster("kube-system", cluster.cleanup)
    cluster.cleanup.callback(system.kubectl, "delete", "pod", cluster.namespace, "--wait=false", check=False)
    [system_pod] = system.start(build.pod(cluster.namespace))
    installation.wait_ready()

    wait_until(lambda: cluster.exec(inside_pod, "true") and sessions(cluster.current(inside_pod)))
    wait_until(lambda: system.exec(system_pod, "true") and sessions(system.current(system_pod)))
    wait_until(lambda: "podshed.dev/blocked" in annotations(cluster.current(inside_pod)), "the evicter")
    outside.exec(outside_pod, "true")
    assert not sessions(outside.current(outside_pod))
    assert outside.kubectl("auth", "can-i", "get", "pods", user=RECORDER, check=False).stdout.strip() == "no"

    cluster.kubectl("label", "pod", "inside", "team=shop", user=RECORDER)
    assert cluster.kubectl("label", "pod", "inside", "tier=front", user=RECORDER, check=False).returncode != 0

    def issued():
        names = ["secret/podshed-tls", "validatingwebhookconfiguration/podshed"]
        found = json.loads(installation.kubectl("get", *names, "--output=json").stdout)["items"]
        return found[0]["data"], found[1]["webhooks"]

    before = issued()
    run("kubectl", "apply", "--filename=-", stdin=manifests)
    run("kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-", stdin=manifests)
    assert issued() == before

    assert "the webhooks have no key" in run("kubectl", "podshed", "doctor", check=False).stdout
    with ending_a_surge(cluster):
        run("podshed", "evicter", "--stand-down", "--namespace", "podshed")

    installation.kubectl("scale", "deployment/podshed-recorder", "--replicas=0")
    wait_until(lambda: not installation.list("pods", "app.kubernetes.io/component=recorder"))
    refused = cluster.exec(inside_pod, "true", check=False)
    assert refused.returncode != 0
    assert "sessions.podshed.dev" in refused.stderr
    assert system.exec(system_pod, "echo", "in").stdout == "in\n"
    assert outside.exec(outside_pod, "echo", "in").stdout == "in\n"
