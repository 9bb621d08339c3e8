"""The shipped plugin and patch, under the real Argo CD."""

import json
from functools import partial
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml

from podshed.marks.argocd import INSTANCE_LABEL
from podshed.render.argocd.parameters import TYPES
from tests.cluster.functions.claims import bound_claim
from tests.cluster.harness import NODE_IP, REGISTRY, labels, name_of
from tests.cluster.render.argocd import patching
from tests.cluster.render.argocd.manifests import REPO_SERVER
from tests.cluster.render.argocd.plain_apps import CHART, IMAGES, OVERLAY, SETTINGS, VALUES
from tests.cluster.render.argocd.running import ArgoCD
from tests.cluster.render.examples import APPS, example_files, push_script, push_set_team
from tests.cluster.render.helm import servers
from tests.cluster.render.sites import start_site
from tests.unit.render.apps import config_map, function_config, parameters, pipeline, rendered, write
from tests.unit.render.helm.charts import chart, needs, packaged
from tests.unit.render.test_directory import PLAIN_FOLDER

TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
FETCH = 'printf "apiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: %s}\\n" "${GIT_TOKEN:-none}"'
SET_TEAM, FETCHER = f"{REGISTRY}/render/set-team:1", f"{REGISTRY}/render/fetch:1"


@pytest.fixture(scope="module")
def functions(module_cluster):
    namespace = module_cluster.new_namespace()
    patching.make_function_namespace(namespace, module_cluster)
    return namespace


@pytest.fixture(scope="module")
def charts(module_cluster, tmp_path_factory):
    serve = partial(start_site, module_cluster.cleanup, tmp_path_factory, host=NODE_IP)
    site = servers.start(serve, locked=True)
    servers.publish(site, "db", "1.0.0", packaged("db"))
    password = f"--from-literal=shop={servers.PASSWORD}"
    module_cluster.kubectl("create", "secret", "generic", "podshed-chart-logins", password)
    return site


@pytest.fixture(scope="module")
def argocd(module_cluster, functions, charts, argocd_image, tmp_path_factory):
    assert (push_set_team(), push_script("fetch", FETCH)) == (SET_TEAM, FETCHER)
    rules = patching.shipped_rules()
    rules["broker.yaml"] |= {
        "projects": {"strict": {"images": [SET_TEAM]}, "platform": {"network": True}},
        "caches": [{"name": "git", "claim": "git-cache", "images": [f"{REGISTRY}/render/count"]}],
        "secrets": [
            {
                "name": "GIT_TOKEN",
                "file": "/var/run/podshed-secrets/token",
                "images": [FETCHER],
                "projects": ["platform"],
            }
        ],
    }
    login = {"url": charts.url, "username": "robot", "passwordFile": "/var/run/podshed-logins/shop"}
    rules["render.yaml"] |= {
        "exec": {
            "look": [
                "/bin/sh",
                "-c",
                f"id -u >&2; env >&2; ls {TOKEN_FOLDER} /var/run/podshed-secrets >&2; exit 1",
            ]
        },
        "projects": {
            "platform": {"enableHelm": True, "logins": [login]},
            "strict": {
                "remote": False,
                "append": [{"function": {"image": SET_TEAM, "configMap": {"team": "strict"}}}],
            },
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


def test_a_kustomization_whose_kptfile_has_no_pipeline_stays_with_argo_cd(argocd):
    kptfile = "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: app}\n"
    assert argocd.render(OVERLAY | {"app/Kptfile": kptfile}).renderer == "Kustomize"


MOVES = {
    "a folder": ({f"app/{name}": text for name, text in PLAIN_FOLDER.items()}, "Directory", {}, {}),
    "a chart": (CHART, "Helm", {}, {}),
    "a chart with values": (
        CHART,
        "Helm",
        {
            "helm": {
                "valueFiles": ["prod.yaml", "/shared.yaml"],
                "values": VALUES,
                "parameters": [{"name": name, "value": value} for name, value in SETTINGS.items()],
            }
        },
        {"values_files": ["prod.yaml", "/shared.yaml"], "values": VALUES, "helm_parameters": SETTINGS},
    ),
    "a kustomization with images": (
        OVERLAY,
        "Kustomize",
        {"kustomize": {"images": IMAGES}},
        {"images": IMAGES},
    ),
}


@pytest.mark.parametrize("case", MOVES)
def test_an_app_that_names_the_plugin_renders_as_it_did_without(argocd, case):
    files, renderer, source, given = MOVES[case]
    plugin = {"name": "podshed", "parameters": json.loads(parameters(**given)["ARGOCD_APP_PARAMETERS"])}
    apps = argocd.add(files, source=source), argocd.add(files, plugin=plugin)
    own, moved = map(argocd.outcome, apps)
    assert (own.renderer, own.error) == (renderer, "")
    before, after = (
        json.dumps(list(map(untracked, found))).replace(app, "APP")
        for found, app in zip((own.objects, objects(moved)), apps, strict=True)
    )
    assert own.objects
    assert after == before


def test_appended_functions_run_after_a_plain_chart(argocd):
    plugin = appending(json.dumps({"image": SET_TEAM, "configMap": {"team": "mine"}}))
    found = objects(argocd.render(CHART, plugin={"name": "podshed", **plugin}))
    assert [each["data"]["team"] for each in found if name_of(each) == "report"] == ["mine"]


def test_a_pipeline_that_opts_in_gets_the_applications_variables(argocd):
    inline = {"fromFile": "$ARGOCD_ENV_STAGE", "fromValues": "$ARGOCD_APP_SOURCE_PATH"}
    own = pipeline({"helm": {"chart": ".", "valuesInline": inline}}, expandVariables=True)
    plugin = {"env": [{"name": "STAGE", "value": "a: b"}]}
    found = objects(argocd.render(CHART | {"app/podshed.yaml": own}, plugin=plugin))
    [values] = [json.loads(each["data"]["values"]) for each in found if name_of(each) == "report"]
    assert (values["fromFile"], values["fromValues"]) == ("a: b", "app")


def test_helm_charts_in_a_kustomization_need_the_operators_leave(argocd):
    files = {name.replace("app/", "app/charts/web/"): text for name, text in CHART.items()}
    files["app/kustomization.yaml"] = "helmCharts: [{name: web, releaseName: web}]"
    named = {"name": "podshed"}
    assert "report" in map(name_of, objects(argocd.render(files, plugin=named, project="platform")))
    assert "enableHelm" in argocd.render(files, plugin=named).error


def test_a_private_chart_opens_for_the_project_with_the_login_and_is_fetched_once(argocd, charts):
    files, named = chart("app", "web", needs("db", charts.url)), {"name": "podshed"}
    for _ in range(2):
        found = objects(argocd.render(files, plugin=named, project="platform"))
        assert sorted(map(name_of, found)) == ["db", "web"]
    assert charts.asked == ["/index.yaml", "/db-1.0.0.tgz"]
    assert "401 Unauthorized" in argocd.render(files, plugin=named).error


def test_a_function_finds_what_it_left_in_its_projects_cache(argocd, functions):
    """Each app leaves its own name, because Argo CD may render one more than once."""
    volume = bound_claim(functions)
    report = "{apiVersion: v1, kind: ConfigMap, metadata: {name: $(ls /c | xargs | tr ' ' -)}}"
    image = push_script("count", f'echo call >>/c/$APP; echo "{report}"')

    def seen_by(app, project):
        mount = {"type": "volume", "src": "git", "dst": "/c"}
        files = steps({"function": {"image": image, "mounts": [mount], "env": {"APP": app}}})
        [found] = objects(argocd.render(files, project=project))
        return name_of(found)

    assert [seen_by("a", "default"), seen_by("b", "default"), seen_by("c", "platform")] == ["a", "a-b", "c"]
    kept = sorted(str(path.relative_to(volume)) for path in volume.glob("git/*/*"))
    assert kept == ["git/project-default/a", "git/project-default/b", "git/project-platform/c"]


def test_the_parameters_are_announced_to_the_user_interface(argocd):
    name = argocd.add(steps({"resources": ["a.yaml"]}))
    source = argocd.home.get("application", name)["spec"]["source"]
    question = {"source": source, "appName": name, "appProject": "default"}
    details = argocd.api(f"repositories/{quote(source['repoURL'], safe='')}/appdetails", question)
    announced = details["plugin"]["parametersAnnouncement"]
    assert {each["name"]: each["collectionType"] for each in announced} == TYPES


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
    "a values file outside": (
        CHART,
        {
            "plugin": {
                "parameters": [{"name": "values-files", "array": ["../../../../etc/podshed/render.yaml"]}]
            }
        },
        "outside the repository",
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
