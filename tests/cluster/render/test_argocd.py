import json
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from tests.cluster.harness import REGISTRY, labels, wait_until
from tests.cluster.render import repo_server
from tests.cluster.render.examples import APPS, example_files, push_script, push_set_team
from tests.unit.render.apps import by_name, config_map, function_config, pipeline, rendered, write

TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
FETCH = 'printf "apiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: %s}\\n" "${GIT_TOKEN:-none}"'
SET_TEAM, FETCHER = f"{REGISTRY}/render/set-team:1", f"{REGISTRY}/render/fetch:1"


@pytest.fixture(scope="module")
def argocd(module_cluster, argocd_image, tmp_path_factory):
    assert (push_set_team(), push_script("fetch", FETCH)) == (SET_TEAM, FETCHER)
    rules = repo_server.shipped_rules()
    rules["broker.yaml"] |= {
        "projects": {"strict": {"images": [SET_TEAM]}, "platform": {"network": True}},
        "secrets": [
            {
                "name": "GIT_TOKEN",
                "file": "/var/run/podshed-secrets/token",
                "images": [FETCHER],
                "projects": ["platform"],
            }
        ],
    }
    rules["render.yaml"] |= {
        "exec": {
            "look": [
                "/bin/sh",
                "-c",
                f"id -u >&2; env >&2; ls {TOKEN_FOLDER} /var/run/podshed-secrets >&2; cat",
            ]
        },
        "projects": {
            "strict": {
                "remote": False,
                "append": [{"function": {"image": SET_TEAM, "configMap": {"team": "strict"}}}],
            }
        },
    }
    module_cluster.kubectl(
        "create", "secret", "generic", "podshed-function-secrets", "--from-literal=token=hunter2"
    )
    functions = module_cluster.new_namespace()
    pod = repo_server.start(module_cluster, functions, tmp_path_factory.mktemp("argocd"), argocd_image, rules)
    request = partial(repo_server.request, pod)

    def works():
        with suppress(OSError):
            answer = request(steps({"function": {"image": FETCHER}}))
            assert answer.code == 0, answer.stderr
            return True

    wait_until(works, "the plugin and the broker to answer", timeout=240)
    return SimpleNamespace(pod=pod, request=request, functions=functions)


def steps(*each):
    return {"app/podshed.yaml": pipeline(*each), "app/a.yaml": config_map("a", "{team: unassigned}")}


def generator(**container):
    return {"app/kustomization.yaml": json.dumps({"generators": [function_config({"container": container})]})}


def manifests(answer):
    assert (answer.claimed, answer.code) == (True, 0), answer.stderr
    return answer.stdout


def test_both_examples_render_as_on_a_laptop_and_apply(argocd, cluster, tmp_path):
    files = example_files(SET_TEAM)
    for app in APPS:
        output = manifests(argocd.request(files, app))
        laptop = {"PODSHED_FUNCTION_NAMESPACE": argocd.functions.namespace}
        assert output == rendered(write(tmp_path, files) / app, env=laptop)
        cluster.apply(output)
    web = cluster.get("deployment", "production-web")
    assert (labels(web)["team"], web["spec"]["replicas"]) == ("checkout", 2)
    assert cluster.get("configmap", "production-web")["data"] == {"index.html": "Hello from production"}
    assert labels(cluster.get("configmap", "production-settings"))["team"] == "billing"


def test_a_plain_kustomization_stays_with_argo_cd_unless_the_application_adds_a_function(argocd):
    files = {
        "app/kustomization.yaml": "resources: [a.yaml]",
        "app/a.yaml": config_map("a", "{team: unassigned}"),
    }
    answer = argocd.request(files)
    assert (answer.claimed, answer.code) == (False, 0)
    added = argocd.request(files, functions=[json.dumps({"image": SET_TEAM, "configMap": {"team": "mine"}})])
    assert by_name(manifests(added))["a"]["data"] == {"team": "mine"}


def test_the_operator_appends_a_step_to_a_project(argocd):
    files = steps({"resources": ["a.yaml"]})
    assert "team: unassigned" in manifests(argocd.request(files))
    assert 'team: "strict"' in manifests(argocd.request(files, project="strict"))


def test_a_named_image_gets_its_secret_and_the_network_in_its_project(argocd):
    files = generator(image=FETCHER, network=True, envs=["GIT_TOKEN"])
    assert list(by_name(manifests(argocd.request(files, project="platform")))) == ["hunter2"]


def test_a_function_of_a_kustomization_can_mount_the_repositorys_files(argocd):
    files = generator(image=FETCHER, mounts=[{"type": "bind", "src": "data", "dst": "/data"}])
    assert list(by_name(manifests(argocd.request(files | {"app/data/file": ""})))) == ["none"]


def test_the_plugin_runs_as_999_with_no_token_no_secret_and_no_settings_in_sight(argocd):
    answer = argocd.request(steps({"resources": ["a.yaml"]}, {"function": {"exec": "look"}}))
    assert "(function look): 999\n" in answer.stderr
    assert answer.stderr.count("No such file or directory") == 2
    assert "PODSHED_" not in answer.stderr
    assert "KUBERNETES_" not in answer.stderr
    spec = argocd.pod["spec"]
    holders = [
        each["name"]
        for each in spec["containers"] + spec["initContainers"]
        if TOKEN_FOLDER in json.dumps(each.get("volumeMounts"))
    ]
    assert holders == ["podshed-broker"]


def test_the_brokers_rights_end_at_the_function_namespace(argocd, module_cluster):
    account = f"system:serviceaccount:{module_cluster.namespace}:{repo_server.NAME}"

    def may(where, *question):
        return where.kubectl("auth", "can-i", *question, user=account, check=False).stdout.strip()

    assert may(argocd.functions, "create", "pods") == "yes"
    assert may(argocd.functions, "list", "secrets") == "no"
    assert may(module_cluster, "create", "pods") == may(module_cluster, "get", "secrets") == "no"


REFUSALS = {
    "a shell step": (steps({"shell": "id"}), {}, "unknown key 'shell'"),
    "an unlisted program": (steps({"function": {"exec": "/bin/sh"}}), {}, "not on the operator's list"),
    "a path out": (steps({"resources": ["../../../etc/podshed/broker.yaml"]}), {}, "outside the repository"),
    "a symlink out": (
        steps({"resources": ["link"]}) | {"app/link": {"link": "/proc/self/environ"}},
        {},
        "through a symlink",
    ),
    "a variable": (
        steps({"function": {"image": FETCHER, "env": ["PODSHED_BROKER"]}}),
        {},
        "asks for the variable",
    ),
    "a variable, by Kustomize": (generator(image=FETCHER, envs=["PATH"]), {}, "asks for the variable PATH"),
    "an image": (
        steps({"function": {"image": FETCHER}}),
        {"project": "strict"},
        "isn't on the broker's allow-list",
    ),
    "an image, by Kustomize": (generator(image=FETCHER), {"project": "strict"}, "in project strict"),
    "an image, by parameter": (steps(), {"project": "strict", "functions": [FETCHER]}, "in project strict"),
    "the network": (steps({"function": {"image": FETCHER, "network": True}}), {}, "asks for the network"),
    "a secret, in another project": (
        generator(image=FETCHER, envs=["GIT_TOKEN"]),
        {},
        "nor a secret offered",
    ),
    "a secret, by another image": (
        generator(image=SET_TEAM, envs=["GIT_TOKEN"]),
        {"project": "platform"},
        "nor a secret offered",
    ),
    "a remote chart": (
        steps({"helm": {"chart": f"oci://{REGISTRY}/chart"}}),
        {"project": "strict"},
        "forbids remote",
    ),
    "an empty render": (steps(), {}, "the render is empty"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_the_plugin_refuses(argocd, case):
    files, options, message = REFUSALS[case]
    answer = argocd.request(files, **options)
    assert (answer.claimed, answer.code, answer.stdout) == (True, 1, "")
    assert message in answer.stderr


def test_a_function_that_hangs_is_given_up_on(argocd):
    files = steps({"function": {"image": push_script("hang", "sleep 600")}})
    answer = argocd.request(files, PODSHED_RENDER_TIMEOUT="6s")
    assert (answer.code, answer.stdout) == (1, "")
    assert "timed out" in answer.stderr or "gave up after 6 s" in answer.stderr
