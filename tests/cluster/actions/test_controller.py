"""ResourceActions from creation to clean-up, through the installed controller."""

import signal
from pathlib import Path

import pytest

from tests.cluster.actions.support import (
    EXECUTORS,
    account,
    action,
    binding,
    config_map,
    create,
    let_controller_in,
    let_controller_use,
    opt_in,
    pod_of,
    prepare_account,
    status_of,
    wait_for,
)
from tests.cluster.harness import BUSYBOX, build, wait_until
from tests.cluster.harness.node import process_of

EXAMPLES = Path(__file__).parents[3] / "examples/actions"


@pytest.fixture(scope="module")
def here(module_podshed, module_cluster):
    module_cluster.kubectl(
        "label", "namespace", module_cluster.namespace, "pod-security.kubernetes.io/enforce=restricted"
    )
    return opt_in(module_cluster)


def example(cluster, name):
    text = (EXAMPLES / name).read_text()
    return text.replace("namespace: shop", f"namespace: {cluster.namespace}").replace(
        "busybox:latest", BUSYBOX
    )


def test_a_pipeline_creates_a_job_and_awaits_either_outcome(podshed, cluster):
    pipeline = account(cluster, "pipeline")
    cluster.apply(binding("admin", "ClusterRole", "owner"))
    wait_until(lambda: cluster.kubectl("auth", "can-i", "create", "roles", user="owner"))
    cluster.apply(example(cluster, "opt-in.yaml"), example(cluster, "requester.yaml"), user="owner")
    wait_until(lambda: cluster.kubectl("auth", "can-i", "impersonate", "sa/deployer", user=pipeline))
    cluster.apply(example(cluster, "migrate.yaml"), user=pipeline)
    conditions = {"successCondition": "status.succeeded > 0", "failureCondition": "status.failed > 0"}
    broken = build.job("broken", build.container("main", "exit 3"), backoffLimit=0)
    create(cluster, action("broken", "create", broken, **conditions), user=pipeline)

    for name, condition in (("migrate", "Succeeded"), ("broken", "Failed"), ("broken", "Finished")):
        cluster.kubectl(
            "wait", f"--for=condition={condition}", f"resourceaction/{name}", "--timeout=150s", user=pipeline
        )

    outputs = status_of(cluster, "migrate")["outputs"]
    assert outputs["pods"] == "1"
    [owner] = cluster.get("job", outputs["job"])["metadata"]["ownerReferences"]
    assert owner["uid"] == cluster.get("resourceaction", "migrate")["metadata"]["uid"]
    assert status_of(cluster, "broken")["message"] == (
        "Job broken met the failure condition status.failed > 0: status.failed is 1"
    )
    header, row = cluster.kubectl("get", "resourceaction", "migrate").stdout.splitlines()
    assert header.split() == ["NAME", "ACTION", "ACCOUNT", "PHASE", "REASON", "AGE"]
    assert row.split()[:4] == ["migrate", "create", "deployer", "Succeeded"]
    wait_until(lambda: not cluster.list("pods", EXECUTORS))
    assert podshed.metric("actions", "podshed_actions_finished_total", phase="Failed") >= 1


def test_failures_say_why_and_large_things_are_whole_or_refused(here):
    text = "é" * 1500
    exact = config_map("exact", text=text)
    large = config_map("large", text="x" * 1_000_000)
    whole = [{"name": "text", "jsonPath": "{.data.text}"}]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "no"}}
    create(
        here,
        action("exact", "create", exact, outputs=whole),
        action("large", "create", large, outputs=whole),
        action("forbidden", "create", secret),
        action("garbled", "create", config_map("garbled"), successCondition="data.a && data.b"),
        action("slow", "create", config_map("slow", state="new"), successCondition="data.done", timeout="1s"),
    )

    assert wait_for(here, "exact", phase="Succeeded")["outputs"] == {"text": text}
    too_large = wait_for(here, "large", phase="Failed")
    assert "output text is too large" in too_large["message"]
    assert "outputs" not in too_large
    assert here.get("configmap", "large")["data"] == large["data"]
    forbidden = wait_for(here, "forbidden", phase="Failed")["message"]
    assert f'User "{account(here)}" cannot create resource "secrets"' in forbidden
    assert "can't parse successCondition" in wait_for(here, "garbled", phase="Failed")["message"]
    assert here.get("configmap", "garbled") is None
    assert wait_for(here, "slow", phase="Failed")["message"].startswith("timed out after 1s")


def test_an_action_outlives_its_executors_and_has_one_effect(here):
    made = config_map("made-")
    made["metadata"]["labels"] = {"made": "once"}
    create(here, action("tough", "create", made, successCondition="data.state == done"))

    def running_pod(other_than=None):
        def found():
            pod = pod_of(here, "tough")
            assert pod
            assert other_than is None or pod["metadata"]["uid"] != other_than["metadata"]["uid"]
            return any(state["started"] for state in pod["status"].get("containerStatuses", [])) and pod

        return wait_until(found, "an executor that is awaiting", timeout=150)

    early = wait_until(lambda: pod_of(here, "tough"))
    here.kubectl("delete", "pod", early["metadata"]["name"], "--force", "--grace-period=0")
    second = running_pod(other_than=early)
    here.kubectl("delete", "pod", second["metadata"]["name"], "--wait=false")
    process_of(running_pod(other_than=second)).signal(signal.SIGKILL)
    [made] = here.list("configmaps", "made=once")
    here.patch("configmap", made, {"data": {"state": "done"}})

    wait_for(here, "tough", phase="Succeeded")
    assert len(here.list("configmaps", "made=once")) == 1


def test_deleting_an_action_stops_its_pod_and_a_time_to_live_deletes_the_action(here):
    create(
        here,
        action("endless", "create", config_map("endless"), successCondition="data.never"),
        action("brief", "create", config_map("brief"), ttlSecondsAfterFinished=1, setOwnerReference=True),
    )
    here.kubectl("wait", "--for=condition=Performed", "resourceaction/endless", "--timeout=150s")
    pod = pod_of(here, "endless")

    # With orphan, it is not the garbage collector that removes the pod.
    here.kubectl("delete", "resourceaction", "endless", "--cascade=orphan", "--wait=false")

    wait_until(lambda: here.get("pod", pod) is None)
    wait_until(lambda: here.get("resourceaction", "brief") is None)
    wait_until(lambda: here.get("configmap", "brief") is None)
    assert here.get("configmap", "endless")


def test_the_status_names_each_obstacle_and_the_action_goes_on_when_it_is_gone(podshed, cluster):
    prepare_account(cluster)
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}}
    cluster.apply({**quota, "spec": {"hard": {"pods": "0"}}})
    key = f"example.com/{cluster.namespace}"
    settings = {
        "nodeSelector": {key: "yes"},
        "tolerations": [{"key": key, "operator": "Exists"}],
        "resources": {"requests": {"memory": "300Mi"}},
    }
    create(cluster, action("patient", "create", config_map("patient"), **settings))

    def obstacle(reason, words):
        wait_until(lambda: words in wait_for(cluster, "patient", phase="Pending", reason=reason)["message"])

    obstacle("NotOptedIn", f"namespace {cluster.namespace} has not opted in")
    let_controller_in(cluster)
    obstacle("PodRefused", 'the verb "use" on service account deployer')
    let_controller_use(cluster, "deployer")
    obstacle("PodRefused", "exceeded quota: full")
    cluster.kubectl("delete", "resourcequota", "full")
    obstacle("Unschedulable", "didn't match Pod's node affinity/selector")
    assert "startedAt" not in status_of(cluster, "patient")

    spec = pod_of(cluster, "patient")["spec"]
    assert settings["tolerations"][0] in spec["tolerations"]
    assert spec["containers"][0]["resources"] == {"requests": {"cpu": "10m", "memory": "300Mi"}}
    cluster.cleanup.callback(cluster.kubectl, "label", "nodes", "--all", f"{key}-")
    cluster.kubectl("label", "nodes", "--all", f"{key}=yes")
    wait_for(cluster, "patient", phase="Succeeded")


def test_a_pod_that_cannot_be_scheduled_gives_up_its_place_at_the_time_out(here):
    create(here, action("stuck", "create", config_map("stuck"), nodeSelector={"no": "such"}, timeout="3s"))
    status = wait_for(here, "stuck", phase="Failed", reason="Unschedulable")
    assert status["message"].startswith("timed out after 3s, and nothing was done")
    assert "didn't match Pod's node affinity/selector" in status["message"]
    wait_until(lambda: pod_of(here, "stuck") is None)


def test_an_executor_takes_its_manifest_from_a_config_map_and_stores_a_large_output(here):
    here.apply(config_map("source", kind="{apiVersion: v1, kind: ConfigMap}"))
    here.apply(
        config_map("chosen", text="x" * 10_000) | {"metadata": {"name": "chosen", "labels": {"a": "b"}}}
    )
    outputs = [{"name": "text", "jsonPath": "{.items[0].data.text}", "toConfigMap": "stored"}]
    source = {"configMapKeyRef": {"name": "source", "key": "kind"}}
    spec = {"selector": "a=b", "waitFor": [{"successCondition": "data.text"}], "outputs": outputs}
    create(here, action("indirect", "get", manifestFrom=source, **spec))
    wait_for(here, "indirect", phase="Succeeded")
    assert here.get("configmap", "stored")["data"] == {"text": "x" * 10_000}


def test_a_pod_that_can_never_be_valid_fails_the_action(here):
    resources = {"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}}
    create(here, action("invalid", "get", config_map("any"), resources=resources))
    assert "less than or equal to memory limit" in wait_for(here, "invalid", reason="InvalidPod")["message"]
