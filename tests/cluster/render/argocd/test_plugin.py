"""The shipped plugin and patch, under the real Argo CD."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml

from podshed.marks.argocd import INSTANCE_LABEL
from tests.cluster.harness import REGISTRY, labels, name_of
from tests.cluster.render.argocd import patching
from tests.cluster.render.argocd.manifests import REPO_SERVER
from tests.cluster.render.argocd.running import ArgoCD
from tests.cluster.render.examples import APPS, example_files, push_script, push_set_team
from tests.unit.render.apps import config_map, function_config, pipeline, rendered, write

TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
FETCH = 'printf "apiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: %s}\\n" "${GIT_TOKEN:-none}"'
SET_TEAM, FETCHER = f"{REGISTRY}/render/set-team:1", f"{REGISTRY}/render/fetch:1"


@pytest.fixture(scope="module")
def functions(module_cluster):
    namespace = module_cluster.new_namespace()
    patching.make_function_namespace(namespace, module_cluster)
    return namespace


@pytest.fixture(scope="module")
def argocd(module_cluster, functions, argocd_image, tmp_path_factory):
    assert (push_set_team(), push_script("fetch", FETCH)) == (SET_TEAM, FETCHER)
    rules = patching.shipped_rules()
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
                f"id -u >&2; env >&2; ls {TOKEN_FOLDER} /var/run/podshed-secrets >&2; exit 1",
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
    return ArgoCD(
        module_cluster,
        module_cluster.new_namespace(),
        argocd_image,
        repo_server=patching.patched_repo_server(
            tmp_path_factory.mktemp("argocd"), argocd_image, functions, rules
        ),
        projects=("default", "strict", "platform"),
    )


@pytest.fixture(scope="module", autouse=True)
def hanging(argocd):
    """Begun first, because podshed gives it 50 s."""
    return argocd.add(steps({"function": {"image": push_script("hang", "sleep 600")}}))


def steps(*each):
    return {"app/podshed.yaml": pipeline(*each), "app/a.yaml": config_map("a", "{team: unassigned}")}


def generator(**container):
    return {"app/kustomization.yaml": json.dumps({"generators": [function_config({"container": container})]})}


def appending(function):
    return {"parameters": [{"name": "functions", "array": [function]}]}


def objects(outcome):
    assert (outcome.renderer, outcome.error) == ("Plugin", "")
    return outcome.objects


def untracked(found):
    """Without what Argo CD adds to know its own."""
    metadata = found["metadata"]
    for section, key in (("annotations", "argocd.argoproj.io/tracking-id"), ("labels", INSTANCE_LABEL)):
        if metadata.get(section, {}).pop(key, None) and not metadata[section]:
            del metadata[section]
    return found


def test_both_examples_sync_and_are_what_a_laptop_renders(argocd, functions, tmp_path):
    files, shop = example_files(SET_TEAM), argocd.destination
    laptop = {"PODSHED_FUNCTION_NAMESPACE": functions.namespace}
    for app in APPS:
        found = objects(argocd.outcome(argocd.sync(files, app)))
        expected = yaml.safe_load_all(rendered(write(tmp_path, files) / app, env=laptop))
        assert list(map(untracked, found)) == list(expected)
    web = shop.get("deployment", "production-web")
    assert (labels(web)["team"], web["spec"]["replicas"]) == ("checkout", 2)
    assert shop.get("configmap", "production-web")["data"] == {"index.html": "Hello from production"}
    assert labels(shop.get("configmap", "production-settings"))["team"] == "billing"


def test_a_plain_kustomization_stays_with_argo_cd_unless_the_application_adds_a_function(argocd):
    files = {
        "app/kustomization.yaml": "resources: [a.yaml]",
        "app/a.yaml": config_map("a", "{team: unassigned}"),
    }
    assert argocd.render(files).renderer == "Kustomize"
    added = argocd.render(
        files, plugin=appending(json.dumps({"image": SET_TEAM, "configMap": {"team": "mine"}}))
    )
    assert [found["data"] for found in objects(added)] == [{"team": "mine"}]


def test_an_application_that_names_the_plugin_is_rendered_by_it_or_not_at_all(argocd):
    named = {"name": "podshed"}
    assert objects(argocd.render(steps({"resources": ["a.yaml"]}), plugin=named))
    assert "find cmp-server plugin" in argocd.render({"app/a.yaml": config_map("a")}, plugin=named).error


def test_the_parameter_is_announced_to_the_user_interface(argocd):
    name = argocd.add(steps({"resources": ["a.yaml"]}))
    source = argocd.home.get("application", name)["spec"]["source"]
    question = {"source": source, "appName": name, "appProject": "default"}
    details = argocd.api(f"repositories/{quote(source['repoURL'], safe='')}/appdetails", question)
    [parameter] = details["plugin"]["parametersAnnouncement"]
    assert (parameter["name"], parameter["collectionType"]) == ("functions", "array")


def test_the_operator_appends_a_step_to_a_project(argocd):
    files = steps({"resources": ["a.yaml"]})
    for project, team in (("default", "unassigned"), ("strict", "strict")):
        assert [found["data"] for found in objects(argocd.render(files, project=project))] == [{"team": team}]


def test_a_named_image_gets_its_secret_and_the_network_in_its_project(argocd):
    files = generator(image=FETCHER, network=True, envs=["GIT_TOKEN"])
    assert list(map(name_of, objects(argocd.render(files, project="platform")))) == ["hunter2"]


def test_a_function_of_a_kustomization_can_mount_the_repositorys_files(argocd):
    files = generator(image=FETCHER, mounts=[{"type": "bind", "src": "data", "dst": "/data"}])
    assert list(map(name_of, objects(argocd.render(files | {"app/data/file": ""})))) == ["none"]


def test_the_plugin_runs_as_999_with_no_token_no_secret_and_no_settings_in_sight(argocd):
    seen = argocd.render(steps({"resources": ["a.yaml"]}, {"function": {"exec": "look"}})).error
    assert "exited with code 1.\n999\n" in seen
    assert seen.count("No such file or directory") == 2
    assert "PODSHED_" not in seen
    assert "KUBERNETES_" not in seen
    spec = argocd.repo_server["spec"]
    holders = [
        each["name"]
        for each in spec["containers"] + spec["initContainers"]
        if TOKEN_FOLDER in json.dumps(each.get("volumeMounts"))
    ]
    assert holders == ["podshed-broker"]
    names = [each["name"] for each in spec["containers"]]
    assert names.index(REPO_SERVER) < names.index("podshed")


def test_the_brokers_rights_end_at_the_function_namespace(argocd, module_cluster, functions):
    account = f"system:serviceaccount:{module_cluster.namespace}:{REPO_SERVER}"

    def may(where, *question):
        return where.kubectl("auth", "can-i", *question, user=account, check=False).stdout.strip()

    assert may(functions, "create", "pods") == "yes"
    assert may(functions, "list", "secrets") == "no"
    assert may(module_cluster, "create", "pods") == may(module_cluster, "get", "secrets") == "no"


REFUSALS = {
    "a shell step": (steps({"shell": "id"}), {}, "unknown key 'shell'"),
    "an unlisted program": (steps({"function": {"exec": "/bin/sh"}}), {}, "not on the operator's list"),
    "a path out": (steps({"resources": ["../../../etc/podshed/broker.yaml"]}), {}, "outside the repository"),
    "a symlink out": (
        steps({"resources": ["link"]}) | {"app/link": Path("/proc/self/environ")},
        {},
        "link does not exist",  # cmp-server has already bent the link into its copy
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
    "an image, by parameter": (
        steps(),
        {"project": "strict", "plugin": appending(FETCHER)},
        "in project strict",
    ),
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
    error = argocd.render(files, **options).error
    assert "podshed: " in error
    assert message in error


def test_a_function_that_hangs_is_given_up_on(argocd, hanging):
    assert "podshed: step 1" in (error := argocd.outcome(hanging).error)
    assert "(the caller's deadline)" in error or "gave up after 50 s" in error
