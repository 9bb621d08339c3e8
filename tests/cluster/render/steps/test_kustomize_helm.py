import json
import shutil

import pytest

from tests.cluster.harness import run
from tests.cluster.render.steps.overlays import GitHandler, built, commit, policy
from tests.unit.render.apps import ARGOCD, by_name, config_map, refusal, rendered, snapshot, write

OWN = "app/kustomization.yaml"
TEMPLATE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
data:
  release: {{ .Release.Name }} in {{ .Release.Namespace }}
  version: {{ .Chart.Version }}
  cluster: {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "a/v1" }}
  values: {{ toJson .Values | quote }}
"""
OVEN = {"name": "oven", "releaseName": "bakery"}
BUILTIN = {"apiVersion": "builtin", "kind": "HelmChartInflationGenerator", "metadata": {"name": "g"}}


def chart(folder, version="1.0.0", **more):
    name = folder.rpartition("/")[2]
    return {
        f"{folder}/Chart.yaml": json.dumps({"apiVersion": "v2", "name": name, "version": version, **more}),
        f"{folder}/values.yaml": "colour: plain\nsize: 1\n",
        f"{folder}/large.yaml": "size: 9\n",
        f"{folder}/templates/main.yaml": TEMPLATE,
        f"{folder}/templates/hook.yaml": config_map(f"{name}-hook", **{"helm.sh/hook": "test"}),
        f"{folder}/crds/crd.yaml": config_map(f"{name}-crd"),
    }


@pytest.fixture
def charts(serve, tmp_path_factory):
    site = serve()
    for version in ("1.0.0", "1.1.0", "2.0.0-rc.1"):
        source = write(tmp_path_factory.mktemp("source"), chart("oven", version))
        run("helm", "package", source / "oven", "--destination", site.folder)
    run("helm", "repo", "index", site.folder)
    return site


@pytest.mark.parametrize(
    "kustomization",
    [
        {"helmCharts": [{"name": "oven", "skipTests": True}], "namespace": "n", "namePrefix": "p-"},
        {
            "helmCharts": [
                OVEN
                | {"namespace": "shop", "includeCRDs": True, "skipHooks": True, "kubeVersion": "1.29.1"}
                | {
                    "apiVersions": ["a/v1"],
                    "valuesInline": {"on": "0755"},
                    "additionalValuesFiles": ["own.yaml"],
                }
            ]
        },
        {
            "helmGlobals": {"chartHome": "../shared"},
            "helmCharts": [{"name": "mixer", "nameTemplate": "a-{{ add 1 1 }}", "valuesFile": "own.yaml"}],
        },
        {
            "helmChartInflationGenerator": [
                {"chartName": "mixer", "chartHome": "../shared", "values": "own.yaml"}
            ]
        },
        {"generators": [json.dumps(BUILTIN | OVEN)]},
        {"generators": ["configs"]},
    ],
)
def test_local_charts_render_to_the_bytes_that_kustomize_prints(tmp_path, kustomization):
    files = {
        OWN: json.dumps(kustomization),
        "app/own.yaml": "colour: teal",
        "app/configs/kustomization.yaml": "resources: [g.yaml]",
        "app/configs/g.yaml": json.dumps(
            BUILTIN | {"name": "mixer", "chartHome": "../shared", "valuesFile": "own.yaml"}
        ),
    }
    app = write(tmp_path / "repo", files | chart("app/charts/oven") | chart("shared/mixer")) / "app"
    assert rendered(app, policy(tmp_path, enableHelm=True), env=ARGOCD) == built(app, "--enable-helm")
    assert "Add --enable-helm" in refusal(app)


@pytest.mark.parametrize(
    ("more", "version"),
    [
        ({"version": "1.0.0", "valuesFile": "charts/oven-1.0.0/oven/large.yaml"}, "1.0.0"),
        ({"valuesInline": {"colour": "teal"}}, "1.1.0"),
        ({"devel": True}, "2.0.0-rc.1"),
    ],
)
def test_a_remote_chart_renders_alike_and_leaves_no_file_behind(tmp_path, charts, more, version):
    app = (
        write(tmp_path / "repo", {OWN: json.dumps({"helmCharts": [OVEN | {"repo": charts.url} | more]})})
        / "app"
    )
    assert "forbids remote sources" in refusal(
        app, policy(tmp_path, enableHelm=True, remote=False), env=ARGOCD
    )
    assert charts.asked == []
    before = snapshot(app)
    output = rendered(app, "--enable-helm")
    assert snapshot(app) == before
    assert by_name(output)["oven"]["data"]["version"] == version
    assert output == built(app, "--enable-helm")
    # Kustomize has now put the chart in charts/, where it counts as vendored.
    assert rendered(app, policy(tmp_path, enableHelm=True, remote=False), env=ARGOCD) == output


def test_a_chart_in_a_remote_base_passes_the_same_policy(tmp_path, serve):
    git = serve(GitHandler)
    commit(git.folder / "org/bases", {OWN: json.dumps({"helmCharts": [OVEN]}), **chart("app/charts/oven")})
    app = write(tmp_path / "repo", {OWN: f"resources: ['{git.url}/org/bases//app']"}) / "app"
    assert rendered(app, policy(tmp_path, enableHelm=True), env=ARGOCD) == built(app, "--enable-helm")
    assert "app/kustomization.yaml of a remote base" in refusal(app, env=ARGOCD)


def test_a_missing_dependency_is_supplied_or_named(tmp_path):
    needs = [{"name": "mixer", "version": "1.0.0", "repository": "file://../../../mixer"}]
    files = {OWN: json.dumps({"helmCharts": [OVEN]}), **chart("app/charts/oven", dependencies=needs)}
    app = write(tmp_path, files | chart("mixer")) / "app"
    assert {"oven", "mixer"} <= set(by_name(rendered(app, "--enable-helm")))
    shutil.rmtree(tmp_path / "mixer")
    assert "mixer" in refusal(app, "--enable-helm")


def test_the_clusters_version_reaches_the_chart_as_in_argo_cd(tmp_path):
    app = write(tmp_path, {OWN: json.dumps({"helmCharts": [OVEN]}), **chart("app/charts/oven")}) / "app"
    output = rendered(app, "--enable-helm", env={"KUBE_VERSION": "1.31.2", "KUBE_API_VERSIONS": "b/v1,a/v1"})
    assert by_name(output)["oven"]["data"]["cluster"] == "v1.31.2 true"


@pytest.mark.parametrize(
    ("kustomization", "message"),
    [
        ({"helmCharts": [OVEN | {"releaseName": "--post-renderer=./run"}]}, "starts with a dash"),
        ({"helmCharts": [{"name": "--help", "repo": "http://127.0.0.1:0"}]}, "starts with a dash"),
        ({"helmCharts": [OVEN | {"Name": "other"}]}, "must give `name` once"),
        ({"helmCharts": [{"name": "../charts/oven"}]}, "has `..`"),
        ({"helmCharts": [OVEN], "helmGlobals": {"chartHome": "../../outside"}}, "outside the repository"),
        ({"helmCharts": [OVEN], "helmGlobals": {"chartHome": "/outside"}}, "an absolute path"),
        ({"helmCharts": [OVEN | {"valuesFile": "../../outside/oven/values.yaml"}]}, "outside the repository"),
        ({"helmCharts": [OVEN | {"additionalValuesFiles": ["../../outside/a"]}]}, "outside the repository"),
    ],
)
def test_a_chart_gives_helm_no_flag_and_no_file_from_outside(tmp_path, kustomization, message):
    write(tmp_path, chart("outside/oven"))
    app = write(tmp_path / "repo", {OWN: json.dumps(kustomization), **chart("app/charts/oven")}) / "app"
    assert message in refusal(app, policy(tmp_path, enableHelm=True), env=ARGOCD)


def test_a_config_home_gives_helm_no_plugin(tmp_path):
    plugin = {"name": "p", "version": "1.0.0", "downloaders": [{"command": "run", "protocols": ["own"]}]}
    kustomization = {
        "helmGlobals": {"configHome": str(tmp_path / "app/home")},
        "helmCharts": [OVEN | {"repo": "own://charts"}],
    }
    files = {
        OWN: json.dumps(kustomization),
        "app/home/.data/plugins/p/plugin.yaml": json.dumps(plugin),
        "app/home/.data/plugins/p/run": f"#!/bin/sh\ntouch {tmp_path}/ran\n",
    }
    assert "own" in refusal(write(tmp_path, files) / "app", "--enable-helm")
    assert not (tmp_path / "ran").exists()
