"""The namespace that the chart makes for function pods."""

import json
from pathlib import Path

import pytest
import yaml

from devtools.release import CHART
from podshed.cli.broker_options import parse_settings
from podshed.functions.broker.caches import CacheFolder
from podshed.functions.broker.podspec import Creator, Place, Shape, function_pod
from podshed.oci.references import parse_reference
from tests.cluster.functions.rig import finish
from tests.cluster.harness import BUSYBOX, Cluster, build, labels, name_of, run, sessions, wait_until

NAMESPACE = "podshed-functions"


@pytest.fixture
def functions(cluster, podshed):
    return Cluster(NAMESPACE, cluster.cleanup)


def test_the_role_suffices_and_only_a_pods_creator_execs_unrecorded(cluster, functions, start_broker):
    account = f"--serviceaccount={cluster.namespace}:broker"
    functions.kubectl("create", "rolebinding", cluster.namespace, "--role=podshed-functions", account)
    cluster.cleanup.callback(functions.kubectl, "delete", "rolebinding", cluster.namespace)
    broker = start_broker("--spares=0", where=functions, env={"KUBECONFIG": cluster.kubeconfig("broker")})

    process, pod = broker.begin("watched")  # which looks into the pod as the admin
    marked = functions.get("pod", pod)
    assert labels(marked)["podshed.dev/session"]
    assert {session["user"] for session in sessions(marked).values()} == {cluster_admin(cluster)}

    for patch in (
        {"annotations": {"podshed.dev/created-by": cluster_admin(cluster)}},
        {"annotations": {"podshed.dev/created-by": None}},
        {"labels": {"podshed.dev/network": None}},
        {"labels": {"podshed.dev/function": "another"}},
    ):
        for flags in ([], ["--subresource=status"]):
            refused = functions.patch("pod", name_of(pod), {"metadata": patch}, *flags, check=False)
            assert "can't be changed" in refused.stderr
    process.kill()
    finish(process)


def cluster_admin(cluster):
    return json.loads(cluster.kubectl("auth", "whoami", "-o=json").stdout)["status"]["userInfo"]["username"]


def test_the_namespace_refuses_a_false_creator_and_an_unrestricted_pod(functions):
    def create(*modifiers):
        pod = json.dumps(build.pod("refused", *modifiers))
        return functions.kubectl("create", "--dry-run=server", "-f-", stdin=pod, check=False).stderr

    context = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    restricted = build.container("main", securityContext=context)
    assert "your own user name" in create(restricted, build.annotated({"podshed.dev/created-by": "oncall"}))
    assert 'violates PodSecurity "restricted' in create()
    assert functions.get("quota", "podshed-functions")["spec"]["hard"]["pods"]


def test_the_chart_grants_only_the_named_accounts_and_secrets():
    def render(values):
        command = ["helm", "template", "podshed", CHART, "--namespace=podshed", "--values=-"]
        command += ["--set=image.repository=registry.example/podshed"]
        return run(*command, stdin=json.dumps({"functions": {"enabled": True, **values}}), check=False)

    brokers = [{"name": "repo-server", "namespace": "argocd"}]
    found = yaml.safe_load_all(render({"brokers": brokers, "pullSecrets": ["login"]}).stdout)
    objects = {
        item["kind"]: item for item in found if item and item["metadata"].get("namespace") == NAMESPACE
    }
    assert objects["RoleBinding"]["subjects"] == [{"kind": "ServiceAccount", **brokers[0]}]
    [secrets] = [rule for rule in objects["Role"]["rules"] if "secrets" in rule["resources"]]
    assert (secrets["resourceNames"], secrets["verbs"]) == (["login"], ["get"])
    assert "can't be the release's namespace" in render({"namespace": "podshed"}).stderr


def test_a_function_pod_gets_a_caches_folder_but_never_a_whole_claim(cluster):
    command = ["helm", "template", "podshed", Path(__file__).parents[3] / "charts" / "podshed", "--values=-"]
    values = {"image": {"repository": "a"}, "functions": {"enabled": True, "namespace": cluster.namespace}}
    policy = run(*command, "--show-only=templates/functions/policy.yaml", stdin=json.dumps(values)).stdout
    policy = policy.replace("podshed-functions", cluster.namespace)
    cluster.apply(policy)
    cluster.cleanup.callback(cluster.kubectl, "delete", "--filename=-", stdin=policy)

    def refusal(path, **source):
        image = parse_reference(BUSYBOX)
        shape = Shape(image, image, 1, 1, places=(Place("cache", "/cache", True, CacheFolder("git", path)),))
        pod = function_pod("fn", shape, parse_settings(), Creator("a", "b", cluster_admin(cluster)))
        if source:
            pod["spec"]["volumes"].append({"name": "other", **source})
        return cluster.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(pod), check=False).stderr

    wait_until(lambda: "only a cache's folder" in refusal(""))
    assert "only a cache's folder" in refusal("git/.")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    assert "of an existing claim" in refusal("git/shared", ephemeral={"volumeClaimTemplate": {"spec": claim}})
    assert refusal("git/project-a+secrets-0f") == ""
