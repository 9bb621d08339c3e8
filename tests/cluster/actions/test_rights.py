"""What a requester and the controller's account are refused, and what the CRD refuses."""

import copy
import json
from pathlib import Path

import msgspec
import pytest
import yaml

from podshed.actions.podspec import executor_pod
from podshed.actions.spec import ActionOutline, PodSettings
from tests.cluster.actions.support import (
    CONTROLLER,
    account,
    action,
    binding,
    config_map,
    create,
    let_controller_use,
    opt_in,
    side_by_side,
    wait_for,
)
from tests.cluster.harness import BUSYBOX, build, wait_until

RECORDED = Path(__file__).parents[2] / "fixtures/v0.1/resourceaction.yaml"


@pytest.fixture(scope="module")
def here(module_podshed, module_cluster):
    return opt_in(module_cluster)


def refusal(cluster, manifest, user=None):
    text = json.dumps(manifest)
    return cluster.kubectl("create", "--dry-run=server", "-f-", stdin=text, user=user, check=False).stderr


def pod_for(manifest, image):
    return executor_pod(msgspec.convert(manifest, ActionOutline), image, "IfNotPresent", PodSettings())


def test_a_requester_may_name_only_an_account_that_they_may_impersonate(here):
    here.allow("intern", ["create"], ["resourceactions"], ["podshed.dev"])
    here.kubectl("create", "role", "one", "--verb=impersonate", "--resource=sa", "--resource-name=reader")
    here.apply(binding("one", "Role", "intern"), binding("edit", "ClusterRole", "developer"))
    as_deployer = action("borrowed", "get", config_map("any"))

    wait_until(lambda: not refusal(here, as_deployer, "developer"))
    own = action("own", "get", config_map("any"), serviceAccountName="reader")
    wait_until(lambda: not refusal(here, own, "intern"))
    assert "intern may not impersonate service account deployer" in refusal(here, as_deployer, "intern")


def test_the_controller_holds_no_right_over_resources_and_none_where_nobody_opted_in(here):
    def may(question):
        answer = here.kubectl("auth", "can-i", *question.split(), user=CONTROLLER, check=False)
        return question if answer.stdout.startswith("yes") else None

    questions = [
        *(f"{verb} pods -n default" for verb in ("create", "list", "delete")),
        "delete resourceactions -n default",
        *(f"{verb} resourceactions" for verb in ("create", "update", "patch")),
        *("patch pods", "create pods --subresource=exec", "patch pods --subresource=ephemeralcontainers"),
        *("get pods --subresource=log", "create sa --subresource=token", "impersonate sa/deployer"),
        *("get secrets", "get configmaps", "create jobs"),
        "create pods",
    ]
    assert [question for question in side_by_side(may, questions) if question] == ["create pods"]


def test_the_controller_may_create_the_executors_pod_and_no_other(here, module_podshed):
    here.kubectl("create", "serviceaccount", "powerful")
    manifest = action("some", "get", config_map("any"))
    manifest["metadata"]["uid"] = "0b5c4c9e"
    proper = pod_for(manifest, module_podshed.image)
    assert refusal(here, proper, CONTROLLER) == ""

    executor = "spec.containers.0"
    sources = "spec.volumes.0.projected.sources"
    other = {"name": "other", "image": BUSYBOX}
    changes = [
        (f"{executor}.image", BUSYBOX, "with the image"),
        (f"{executor}.command", ["sh"], "runs only podshed action run"),
        (f"{executor}.args", ["-f", "/dev/null"], "runs only podshed action run"),
        (f"{executor}.args.5", "powerful", "runs only podshed action run"),
        (f"{executor}.terminationMessagePath", "/tmp/other", "runs only podshed action run"),
        (f"{executor}.startupProbe", {"exec": {"command": ["true"]}}, "runs only podshed action run"),
        (f"{executor}.startupProbe.tcpSocket.host", "localhost", "runs only podshed action run"),
        (f"{executor}.env", [{"name": "PYTHONPATH", "value": "/tmp"}], "may not set env"),
        (f"{executor}.envFrom", [{"secretRef": {"name": "any"}}], "may not set envFrom"),
        (f"{executor}.lifecycle", {"postStart": {"exec": {"command": ["true"]}}}, "may not set lifecycle"),
        (f"{executor}.livenessProbe", {"exec": {"command": ["true"]}}, "may not set livenessProbe"),
        (f"{executor}.volumeMounts.0.mountPath", "/usr/local/bin", "no volume but"),
        (f"{executor}.securityContext", {"privileged": True}, "no privileges"),
        (f"{executor}.securityContext.capabilities.add", ["NET_RAW"], "no privileges"),
        ("spec.securityContext.runAsUser", 0, "no privileges"),
        ("spec.priorityClassName", "system-node-critical", "no privileges"),
        ("spec.containers", [*proper["spec"]["containers"], other], "one container"),
        ("spec.initContainers", [other], "may not set initContainers"),
        ("spec.hostNetwork", True, "may not set hostNetwork"),
        ("spec.nodeName", "any", "may not set nodeName"),
        ("spec.volumes", [*proper["spec"]["volumes"], {"name": "more", "emptyDir": {}}], "no volume but"),
        ("spec.volumes.0", {"name": "token", "secret": {"secretName": "any"}}, "no volume but"),
        (f"{sources}.1", {"secret": {"name": "any"}}, "no volume but"),
        (f"{sources}.1.configMap.name", "another-ca", "no volume but"),
        (f"{sources}.0.serviceAccountToken.audience", "another", "no volume but"),
        ("spec.serviceAccountName", "powerful", '"use" on service account powerful'),
        ("metadata.name", "db-0", "named and labelled after it"),
        ("metadata.ownerReferences", [], "owned by one ResourceAction"),
        ("metadata.finalizers", ["example.com/stay"], "owned by one ResourceAction"),
        ("metadata.labels.app", "web", "label or annotation app"),
        ("metadata.annotations.inject", "yes", "label or annotation inject"),
    ]

    def unexpected(change):
        path, value, words = change
        pod = place = copy.deepcopy(proper)
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            place = place[step]
        place[last] = value
        answer = refusal(here, pod, CONTROLLER)
        return None if words in answer else (path, answer)

    assert list(filter(None, side_by_side(unexpected, changes))) == []


def test_the_controller_may_delete_neither_other_pods_nor_actions_without_a_time_to_live(here):
    here.apply(build.pod("bystander", build.unscheduled()))
    create(here, action("kept", "get", config_map("any"), serviceAccountName="absent"))
    for thing, words in (
        ("pod/bystander", "no pod but an executor's"),
        ("resourceaction/kept", "time to live"),
    ):
        assert words in here.kubectl("delete", thing, user=CONTROLLER, check=False).stderr


def test_an_executor_refuses_to_run_an_action_under_an_account_that_it_does_not_name(cluster, podshed):
    opt_in(cluster)
    # The controller can't start this action itself: the account doesn't exist.
    create(cluster, action("weak", "create", config_map("borrowed"), serviceAccountName="weak"))
    manifest = cluster.get("resourceaction", "weak")
    manifest["spec"]["serviceAccountName"] = "deployer"

    create(cluster, pod_for(manifest, podshed.image), user=CONTROLLER)

    message = wait_for(cluster, "weak", phase="Failed")["message"]
    assert message == "this pod runs as deployer, but the action names weak"
    assert cluster.get("configmap", "borrowed") is None
    for reopened in ({"status": {"phase": "Pending"}}, {"status": None}):
        answer = cluster.patch("resourceaction", "weak", reopened, "--subresource=status", check=False)
        assert "the status of a finished action can't be changed" in answer.stderr


def test_an_account_that_may_not_read_its_action_is_told_which_role_it_lacks(here):
    here.kubectl("create", "serviceaccount", "unread")
    let_controller_use(here, "deployer", "unread")
    create(here, action("unread", "get", config_map("any"), serviceAccountName="unread"))
    message = wait_for(here, "unread", phase="Failed")["message"]
    assert f'User "{account(here, "unread")}" cannot get resource "resourceactions"' in message
    assert "podshed-actions-executor" in message


def test_the_spec_is_validated_and_cannot_be_changed(here):
    both = {"name": "a", "jsonPath": "{.a}", "jqFilter": ".a"}
    for verb, spec, words in (
        ("exec", {}, "Unsupported value"),
        ("get", {"timeout": "10"}, "must be a duration"),
        ("get", {"timeout": "0s"}, "must be a duration"),
        ("get", {"mergeStrategy": "json"}, "only for action patch"),
        ("get", {"outputs": [both]}, "exactly one of"),
        ("get", {"podSpecPatch": "{}"}, "unknown field"),
        ("delete", {"successCondition": "a"}, "takes no conditions"),
        ("delete", {"selector": ""}, "the selector is empty"),
        ("delete", {"selector": " "}, "the selector is empty"),
        ("apply", {"selector": "a=b"}, "only for the actions get and delete"),
        ("get", {"manifestFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}, "exactly one of manifest"),
        ("get", {"waitFor": [{"kind": "Job"}]}, "needs a successCondition"),
        ("patch", {"setOwnerReference": True}, "only for the actions create"),
    ):
        assert words in refusal(here, action("bad", verb, config_map("any"), **spec))

    create(here, action("fixed", "get", config_map("any"), serviceAccountName="absent"))
    answer = here.patch("resourceaction", "fixed", {"spec": {"serviceAccountName": "deployer"}}, check=False)
    assert "the spec can't be changed" in answer.stderr


@pytest.mark.parametrize("release", ["v0.1", "v0.5"])
def test_the_crd_still_takes_every_field_of_a_recorded_action(podshed, cluster, release):
    recorded = yaml.safe_load((RECORDED.parents[1] / release / RECORDED.name).read_text())
    create(cluster, {**recorded, "metadata": {"name": "recorded"}})
    cluster.patch("resourceaction", "recorded", {"status": recorded["status"]}, "--subresource=status")
    stored = cluster.get("resourceaction", "recorded")
    assert recorded["spec"].items() <= stored["spec"].items()
    assert recorded["status"].items() <= stored["status"].items()
