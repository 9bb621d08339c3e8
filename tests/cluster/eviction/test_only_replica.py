import urllib.request

import pytest

from tests.cluster.eviction.steps import (
    assert_back_in_its_replica_set,
    name,
    start_surge,
    state,
    stay,
    taint,
    wait_blocked,
)
from tests.cluster.harness import build, labels, wait_until
from tests.cluster.harness.traffic import repeating
from tests.cluster.plugin.driving import give_role, plugin

pytestmark = pytest.mark.usefixtures("podshed")


def polling(url):
    """The list fills with the name of the pod that answered, or with the error."""

    def ask():
        try:
            with urllib.request.urlopen(url, timeout=20) as answer:
                return answer.read().decode().strip()
        except OSError as error:
            return repr(error)

    return repeating(ask, pause=0.05)


def test_a_client_of_a_one_replica_service_sees_no_failure(cluster):
    # As the first process, httpd ignores SIGTERM and serves through its grace period.
    script = "hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"
    server = build.container(
        "main", script, readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 10}
    )
    cluster.apply(build.budget("web", minAvailable=1))
    [pod] = cluster.start(build.deployment("web", server, build.spec(terminationGracePeriodSeconds=8)))
    cluster.kubectl("expose", "deployment/web", "--port=8080")
    url = f"http://{cluster.get('service', 'web')['spec']['clusterIP']}:8080/"
    with polling(url) as answers:
        wait_until(lambda: name(pod) in answers)
        start = answers.index(name(pod))
        taint(cluster, pod)
        wait_until(lambda: cluster.get("pod", pod) is None)
        [successor] = cluster.list("pods")
        seen = len(answers)
        wait_until(lambda: len(answers) > seen + 10)
    assert set(answers[start:]) == {name(pod), name(successor)}
    assert cluster.events("web", "Replacing")


def test_where_two_at_once_would_be_wrong_the_pod_is_evicted_plainly(cluster, tmp_path):
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = {**disk, "capacity": {"storage": "1Mi"}, "hostPath": {"path": str(tmp_path)}}
    claim = {**disk, "resources": {"requests": {"storage": "1Mi"}}, "volumeName": cluster.namespace}
    volume["claimRef"] = {"namespace": cluster.namespace, "name": "disk"}
    cluster.apply(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": cluster.namespace},
            "spec": volume,
        },
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "disk"}, "spec": claim},
    )
    cluster.cleanup.callback(cluster.kubectl, "delete", "pv", cluster.namespace, "--wait=false")
    workloads = [
        build.deployment("recreate", strategy={"type": "Recreate"}),
        build.deployment("no-surge", strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
        build.deployment("port", build.container("main", ports=[{"containerPort": 80, "hostPort": 18417}])),
        build.deployment(
            "disk", build.spec(volumes=[{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}])
        ),
    ]
    cluster.apply(*workloads)
    pods = [cluster.ready_pods(name(workload))[0] for workload in workloads]
    taint(cluster, *pods)
    wait_until(lambda: all(cluster.events(pod, "Evicted") for pod in pods))
    assert not cluster.events(reason="Replacing")


def test_a_replacement_that_never_gets_ready_is_withdrawn(cluster):
    pod, _ = start_surge(cluster, progressDeadlineSeconds=8)
    wait_blocked(cluster, pod, "a replacement was not ready within 8s")
    assert_back_in_its_replica_set(cluster, pod)
    assert wait_until(lambda: cluster.events("web", "ReplacementUndone"))


def test_a_rollout_during_a_surge_leaves_no_stray_pod(cluster):
    pod, _ = start_surge(cluster, revisionHistoryLimit=0)
    cluster.apply(build.deployment("web", build.labelled({"version": "2"}), revisionHistoryLimit=0))
    wait_until(lambda: [labels(each).get("version") for each in cluster.list("pods")] == ["2"])
    assert cluster.events(pod, "Evicted")


def test_deleting_the_deployment_during_a_surge_leaves_no_stray_pod(cluster):
    start_surge(cluster)
    cluster.kubectl("delete", "deployment", "web")
    wait_until(lambda: not cluster.list("pods"))


def test_a_session_that_opens_during_a_surge_keeps_its_pod(cluster):
    pod, _ = start_surge(cluster)
    shell = cluster.open_session(pod)
    assert_back_in_its_replica_set(cluster, pod)
    stay(cluster, pod)
    assert shell.send("echo here") == "here\n"


def test_removing_the_taint_during_a_surge_gives_the_pod_back(cluster):
    pod, _ = start_surge(cluster)
    assert state(cluster, pod)["surge"]
    cluster.kubectl("label", "pod", name(pod), "podshed.dev/taint-")
    assert_back_in_its_replica_set(cluster, pod)


def test_somebody_with_only_the_admin_role_can_clear_a_pod_during_a_surge(cluster):
    give_role(cluster, "oncall", "podshed-admin", "patch pods")
    pod, _ = start_surge(cluster)
    plugin(cluster, "clear", name(pod), user="oncall")
    assert_back_in_its_replica_set(cluster, pod)
