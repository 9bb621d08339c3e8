import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from podshed.render import landlock
from tests.cluster.harness import run
from tests.cluster.render.helm.servers import push, start
from tests.unit.render.apps import (
    ARGOCD,
    attempt,
    by_name,
    config_map,
    refusal,
    rendered,
    snapshot,
    write,
)
from tests.unit.render.helm.charts import app_for, chart, needs

CRD = "\ufeffapiVersion: v1\nkind: CustomResourceDefinition\nmetadata:\n  name: crd\nenum:\n- =\n"
REPORT = """
  release: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  kube: {{ .Capabilities.KubeVersion.Version }}
  widgets: {{ .Capabilities.APIVersions.Has "example.dev/v1/Widget" }}
  values: {{ .Values.a }}{{ .Values.b }}{{ .Values.c }}"""


def package(tmp_path, name, version, into):
    write(tmp_path, chart(f"source/{name}", name, version=version))
    run("helm", "package", tmp_path / "source" / name, "--destination", into)
    return into / f"{name}-{version}.tgz"


def test_helm_gets_release_namespace_values_crds_and_the_clusters_versions(tmp_path):
    files = chart("app/chart", "web") | {
        "app/chart/templates/map.yaml": config_map("report", REPORT),
        "app/chart/templates/test.yaml": config_map("test", **{"helm.sh/hook": "test"}),
        "app/chart/crds/crd.yaml": CRD,
        "app/one,two.yaml": "{a: 1, b: 1, c: 1}",
        "shared.yaml": "{b: 2, c: 2}",
    }
    values = {"values": ["one,two.yaml", "../shared.yaml"], "valuesInline": {"c": 3}}
    env = ARGOCD | {
        "ARGOCD_APP_NAME": "team_shop",
        "ARGOCD_APP_NAMESPACE": "sales",
        "KUBE_VERSION": "1.31.2",
        "KUBE_API_VERSIONS": "v1,example.dev/v1/Widget",
    }
    found = by_name(rendered(app_for(tmp_path, files, **values), env=env))
    assert found["report"]["data"] == {
        "release": "shop",
        "namespace": "sales",
        "kube": "v1.31.2",
        "widgets": "true",
        "values": "123",
    }
    assert (found["crd"]["enum"], "test" in found) == (["="], True)

    found = by_name(
        rendered(
            app_for(tmp_path, {}, release="web", namespace="own", includeCRDs=False, skipTests=True), env=env
        )
    )
    assert list(found) == ["report"]
    assert (found["report"]["data"]["release"], found["report"]["data"]["namespace"]) == ("web", "own")


def test_local_and_vendored_dependencies_need_no_network_and_change_no_file(tmp_path, serve, no_remote):
    site = serve()
    dependencies = [
        needs("packed", site.url),
        needs("unpacked", site.url),
        needs("near", "file://../../near", alias="renamed"),
    ]
    files = chart("app/chart", "web", *dependencies) | chart("app/chart/charts/folder", "unpacked")
    app = app_for(
        tmp_path, files | chart("near", "near", needs("far", "file://../far")) | chart("far", "far")
    )
    package(tmp_path, "packed", "1.0.0", app / "chart/charts")
    before = snapshot(app.parent)
    assert set(by_name(rendered(app, no_remote, env=ARGOCD))) == {
        "web",
        "packed",
        "unpacked",
        "renamed",
        "far",
    }
    assert (snapshot(app.parent), site.asked) == (before, [])


def test_remote_charts_work_keep_to_the_lock_file_and_can_be_forbidden(tmp_path, serve, no_remote):
    site = serve()
    for version in ("1.0.0", "1.1.0"):
        package(tmp_path, "cache", version, site.folder)
    run("helm", "repo", "index", site.folder)
    lock = {"app/chart/Chart.lock": yaml.safe_dump({"dependencies": [needs("cache", site.url)]})}
    ways = [
        ({}, {"chart": "cache", "repo": site.url, "version": "1.0.0"}),
        ({}, {"chart": f"{site.url}/cache-1.0.0.tgz"}),
        (chart("app/chart", "web", needs("cache", site.url, "^1.0.0")) | lock, {}),
    ]
    for files, step in ways:
        app = app_for(tmp_path, files, **step)
        assert by_name(rendered(app, env=ARGOCD))["cache"]["data"] == {"version": "1.0.0"}
        site.asked.clear()
        assert "the operator forbids remote sources" in refusal(app, no_remote, env=ARGOCD)
        assert site.asked == []
    stale = app_for(tmp_path, chart("app/chart", "web", needs("cache", site.url, "^1.1.0")))
    assert "can't get a valid version" in refusal(stale, env=ARGOCD)


def test_a_chart_comes_from_an_oci_registry(tmp_path, serve):
    site = start(serve, tls=True)
    push(site, "cache", "1.0.0", package(tmp_path, "cache", "1.0.0", tmp_path).read_bytes())
    app = app_for(tmp_path, {}, chart="cache", repo=f"oci://127.0.0.1:{site.port}/charts", version="1.0.0")
    assert list(by_name(rendered(app, env=ARGOCD | {"SSL_CERT_FILE": site.certificate}))) == ["cache"]


@pytest.mark.parametrize(
    ("files", "step", "message"),
    [
        ({}, {"chart": "../../outside"}, "is outside the repository"),
        ({}, {"values": ["../../outside/Chart.yaml"]}, "is outside the repository"),
        ({"app/chart/files/key": Path("../../../../outside/Chart.yaml")}, {}, "chart/files/key leads out"),
        (
            chart("app/chart", "web", needs("outside", "file://../../../outside")),
            {},
            "is outside the repository",
        ),
        (chart("app/chart", "web", needs("outside", "file:///outside")), {}, "is an absolute path"),
        (chart("app/chart", "web", needs("web", "file://.")), {}, "depends on itself"),
        (chart("app/chart", "web", needs("a", "plugin://a")), {}, "is not in its charts/ folder"),
        ({"app/chart/templates/env.yaml": '{{ env "HOME" }}'}, {}, 'function "env" not defined'),
        ({}, {"release": "--post-renderer=./program"}, "invalid release name"),
    ],
)
def test_a_chart_reaches_nothing_outside_the_repository(tmp_path, files, step, message):
    write(tmp_path, chart("outside", "outside"))
    assert message in refusal(app_for(tmp_path, chart("app/chart", "web") | files, **step), env=ARGOCD)


def test_a_charts_schema_can_read_no_file_and_no_forbidden_address(tmp_path, serve, no_remote):
    site = serve()
    write(site.folder, {"private.json": json.dumps({"required": ["hunter2"]})})
    for reference in (f"file://{site.folder}/private.json", f"{site.url}/private.json"):
        schema = {"app/chart/values.schema.json": json.dumps({"$ref": reference})}
        app = app_for(tmp_path, chart("app/chart", "web") | schema)
        assert "hunter2" not in attempt(app, no_remote, env=ARGOCD).stderr
        assert site.asked == []
        assert "hunter2" in refusal(app), "on a laptop, Helm does follow the reference"
    write(app, {"chart/values.schema.json": json.dumps({"required": ["size"]})})
    assert ("size" in attempt(app, env=ARGOCD).stderr) == landlock.can_confine(network=True)


def test_what_helm_says_on_stdout_goes_to_stderr_and_not_into_the_manifests(tmp_path):
    app = app_for(tmp_path, chart("app/chart", "web"))
    plain = rendered(app)
    talkative = f"#!/bin/sh\necho 'Pulled: charts.example/web:1'\nexec {shutil.which('helm')} \"$@\"\n"
    write(tmp_path, {"bin/helm": talkative})
    done = attempt(app, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert (done.stdout, "Pulled: charts.example/web:1" in done.stderr) == (plain, True)


def test_a_template_cannot_read_gits_files_though_under_plain_helm_it_can(tmp_path):
    peek = config_map("peek", '{head: {{ .Files.Get ".git/HEAD" | quote }} }')
    app = write(tmp_path / "web", chart(".", "web") | {".git/HEAD": "main", "templates/map.yaml": peek})
    theirs, ours = (
        by_name(text)["peek"]["data"] for text in (run("helm", "template", app).stdout, rendered(app))
    )
    assert (theirs, ours) == ({"head": "main"}, {"head": ""})
