"""podshed action run, as on a laptop."""

import json
from pathlib import Path

import pytest
import yaml

from tests.cluster.actions.support import account, action, cactus, cactus_crd, config_map
from tests.cluster.harness import build, run


@pytest.fixture(scope="module")
def here(module_cluster):
    return module_cluster


def carry_out(cluster, *arguments, as_account=None, **spec):
    kubeconfig = cluster.kubeconfig(as_account)
    text = json.dumps(action("local", *arguments, **spec))
    done = run("podshed", "action", "run", "-f", "-", "--kubeconfig", kubeconfig, stdin=text, check=False)
    status = json.loads(done.stdout) if done.stdout else {"phase": "Failed"}
    assert done.returncode == {"Succeeded": 0, "Failed": 1}[status["phase"]], done.stderr
    return {**status, "error": done.stderr}


def succeeds(cluster, *arguments, **spec):
    status = carry_out(cluster, *arguments, **spec)
    assert status["phase"] == "Succeeded", status
    return status


def fails(cluster, *arguments, **spec):
    status = carry_out(cluster, *arguments, **spec)
    assert status["phase"] == "Failed", status
    return status["error"]


def test_each_verb_does_what_kubectl_would(here):
    def data():
        return here.get("configmap", "verbs")["data"]

    succeeds(here, "create", config_map("verbs", a="1"))
    assert "already exists" in fails(here, "create", config_map("verbs", a="2"))
    assert data() == {"a": "1"}

    succeeds(here, "apply", config_map("verbs", a="3", b="3"))
    assert data() == {"a": "3", "b": "3"}
    succeeds(here, "apply", config_map("verbs", a="4"))
    assert data() == {"a": "4"}, "server-side apply removes what it no longer names"

    succeeds(here, "replace", config_map("verbs", c="5"))
    found = succeeds(here, "get", config_map("verbs"), outputs=[{"name": "all", "jsonPath": "{.data}"}])
    assert found["outputs"] == {"all": '{"c":"5"}'}

    succeeds(here, "delete", config_map("verbs"))
    assert here.get("configmap", "verbs") is None
    assert "is gone" in succeeds(here, "delete", config_map("verbs"))["message"]
    assert "ConfigMap verbs was not found" in fails(here, "get", config_map("verbs"))


def test_each_merge_strategy_treats_a_list_in_its_own_way(here):
    here.apply(build.deployment("lists", replicas=0))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "lists"}}
    names = [{"name": "names", "jqFilter": '[.spec.template.spec.containers[].name] | sort | join(" ")'}]

    def containers_after(patch, **spec):
        return succeeds(here, "patch", {**target, **patch}, outputs=names, **spec)["outputs"]["names"]

    def only(name):
        return {"spec": {"template": {"spec": {"containers": [{"name": name, "image": "none"}]}}}}

    assert containers_after(only("second")) == "main second"
    assert containers_after(only("third"), mergeStrategy="merge") == "third"
    add = {"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "z", "image": "none"}}
    assert containers_after({"patch": [add]}, mergeStrategy="json") == "third z"


def test_one_manifest_can_define_a_kind_and_use_it(cluster):
    succeeds(cluster, "apply", cactus_crd(cluster), cactus(cluster, "saguaro", spec={"arms": 2}))
    grown = cactus(cluster, "saguaro", spec={"arms": 3})

    assert "Set mergeStrategy to merge or json" in fails(cluster, "patch", grown)
    arms = [{"name": "arms", "jsonPath": "{.spec.arms}"}]
    assert succeeds(cluster, "patch", grown, mergeStrategy="merge", outputs=arms)["outputs"] == {"arms": "3"}


@pytest.mark.parametrize(
    ("last", "spec", "words"),
    [
        (config_map("fine"), {"successCondition": "data.a >= 1"}, "can't parse successCondition"),
        ({**config_map("typo"), "kind": "Configmap"}, {}, "Did you mean ConfigMap?"),
        ({**config_map("x"), "metadata": {}}, {}, "no metadata.name or metadata.generateName"),
    ],
)
def test_a_mistake_is_refused_before_the_first_document_is_created(here, last, spec, words):
    assert words in fails(here, "create", config_map("untouched"), last, **spec)
    assert here.get("configmap", "untouched") is None


def test_a_refusal_half_way_says_what_was_left_behind(here):
    error = fails(here, "apply", config_map("first"), {**config_map("second"), "dta": {}})
    assert "dta" in error
    assert "Before that: applied ConfigMap first" in error


def test_a_forbidden_action_names_the_account_the_verb_and_the_resource(here):
    error = fails(here, "create", build.job("no"), as_account="nobody")
    assert f'User "{account(here, "nobody")}" cannot create resource "jobs" in API group "batch"' in error
    error = fails(here, "create", build.job("no"), as_account="nobody", successCondition="status.succeeded")
    assert f'User "{account(here, "nobody")}" cannot create or get resource "jobs"' in error


def test_an_account_that_could_not_await_the_result_changes_nothing(here):
    here.allow(account(here, "blind"), ["create"], ["configmaps"])
    error = fails(here, "create", config_map("blind"), as_account="blind", successCondition="data.done")
    assert 'cannot get resource "configmaps"' in error
    assert here.get("configmap", "blind") is None

    succeeds(here, "create", config_map("blind"), as_account="blind")
    assert here.get("configmap", "blind")


def test_a_secrets_values_stay_out_of_messages(here):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "key"},
        "data": {"a": "aHVzaGh1c2gx"},
    }
    errors = [
        fails(here, "create", secret, failureCondition="data.a"),
        fails(here, "patch", {**secret, "dta": {}}),
        fails(here, "get", secret, outputs=[{"name": "a", "jqFilter": ".data.a | error"}]),
    ]
    assert ["data.a is set" in errors[0], "withheld" in errors[1], "jqFilter" in errors[2]] == [True] * 3
    assert "aHVzaGh1c2gx" not in "".join(errors)


def test_a_kind_that_is_not_stored_can_be_created_and_read(here):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    who = [{"name": "who", "jsonPath": "{.status.userInfo.username}"}]
    assert succeeds(here, "create", review, outputs=who, as_account="me")["outputs"]["who"] == account(
        here, "me"
    )


def test_json_paths_give_what_kubectl_gives(here):
    extra = build.container("side-car", ports=[{"containerPort": 80}])
    here.apply(build.pod("paths", build.unscheduled(), build.labelled({"a.example/b-c": "x"}), extra))
    paths = [
        "{.metadata.name}",
        r"{.metadata.labels.a\.example/b-c}",
        r"{.metadata.labels['a\.example/b-c']}",
        "{.metadata.labels}",
        "{.spec.containers[*].name}",
        "{.spec.containers[-1:].name}",
        '{.spec.containers[?(@.name=="side-car")].ports[0].containerPort}',
        "{$.spec.automountServiceAccountToken}",
        "{..containerPort}",
        '{.kind}{"\\t"}named {.metadata.name}',
        "{.status.absent}",
    ]
    outputs = [{"name": f"o{index}", "jsonPath": path} for index, path in enumerate(paths)]
    ours = succeeds(here, "get", build.pod("paths"), outputs=outputs)["outputs"]
    kubectls = here.kubectl("get", "pod", "paths", f"--output=jsonpath={'|'.join(paths)}").stdout
    assert list(ours.values()) == kubectls.split("|")


def test_a_manifest_is_read_as_kubectl_reads_it(here):
    here.apply(cactus_crd(here))
    values = (
        "on, N, 0755, 0o17, 0x1F, 089, 1_000, 1e3, 1.50, .5, +1, 1:30, 2026-01-02, =, ~, '1', !!str 2, 1.2.3"
    )
    text = f"""
apiVersion: {here.namespace}.example.com/v1
kind: Cactus
metadata: {{name: NAME}}
spec:
  values: [{values}]
  base: &base {{80: http, yes: 1}}
  merged: {{<<: *base, more: 2}}
"""
    kind = f"cacti.{here.namespace}.example.com"
    here.kubectl("wait", "--for=condition=Established", f"crd/{kind}")
    succeeds(here, "create", text.replace("NAME", "ours"))
    here.kubectl("create", "--filename=-", stdin=text.replace("NAME", "kubectls"))
    assert here.get(kind, "ours")["spec"] == here.get(kind, "kubectls")["spec"]


def test_the_examples_run_from_their_files(here):
    examples = Path(__file__).parents[3] / "examples/actions"
    here.apply(build.deployment("web", replicas=0))
    for name in ("scale.yaml", "json-patch.yaml"):
        text = (examples / name).read_text().replace("namespace: shop", f"namespace: {here.namespace}")
        done = run("podshed", "action", "run", "-f", "-", stdin=text)
        wanted = yaml.safe_load(text)["spec"].get("outputs", [])
        assert all(json.loads(done.stdout)["outputs"][output["name"]] for output in wanted)
    web = here.get("deployment", "web")
    assert web["status"]["availableReplicas"] >= 1
    assert web["spec"]["template"]["spec"]["tolerations"]
