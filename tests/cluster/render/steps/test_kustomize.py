import json
from pathlib import Path

import pytest

from tests.cluster.harness import run
from tests.cluster.render.steps.overlays import GitHandler, commit
from tests.unit.render.apps import (
    ARGOCD,
    by_name,
    config_map,
    function_config,
    pipeline,
    refusal,
    rendered,
    snapshot,
    write,
)

OWN = "app/kustomization.yaml"
BASE = {"base/kustomization.yaml": "resources: [base.yaml]", "base/base.yaml": config_map("base")}
ESCAPE = "../../outside"


def test_a_kustomization_renders_to_the_bytes_that_kustomize_prints(tmp_path):
    overlay = "resources: [../link/base]\nnamePrefix: p-\nbuildMetadata: [originAnnotations]\n"
    overlay += "configMapGenerator: [{name: g, files: [text]}]"
    write(tmp_path, {OWN: overlay, "app/text": "long " * 50, "link": Path(), **BASE})
    expected = run("kustomize", "build", tmp_path / "app").stdout
    assert rendered(tmp_path / "app") == rendered(tmp_path / "app", env=ARGOCD) == expected


def test_each_kustomize_step_sees_what_came_before_and_no_file_changes(tmp_path):
    steps = [
        {"resources": ["first.yaml"]},
        {"kustomize": {"path": "overlay"}},
        {"resources": ["last.yaml"]},
        {"kustomize": {}},
    ]
    files = {
        "app/podshed.yaml": pipeline(*steps),
        "app/first.yaml": config_map("first"),
        "app/last.yaml": config_map("last"),
        "app/overlay/kustomization.yaml": "\ufeffresources: [../../base]\r\nnamePrefix: p-\r\n",
        OWN: "nameSuffix: -s",
    }
    before = snapshot(write(tmp_path, files | BASE))
    assert set(by_name(rendered(tmp_path / "app", env=ARGOCD))) == {"p-first-s", "p-base-s", "last-s"}
    assert snapshot(tmp_path) == before


def test_remote_bases_and_files_work_and_can_be_forbidden(tmp_path, serve, no_remote):
    git, web = serve(GitHandler), serve()
    commit(git.folder / "org/bases", BASE)
    write(web.folder, {"file.yaml": config_map("base")})
    for kustomization in (
        {"resources": [f"{git.url}/org/bases//base"]},
        {"resources": [f"{web.url}/file.yaml"]},
        {"resources": ["../base"], "patches": [{"path": f"{web.url}/file.yaml"}]},
    ):
        app = write(tmp_path / "repo", {OWN: json.dumps(kustomization), **BASE}) / "app"
        assert list(by_name(rendered(app, env=ARGOCD))) == ["base"]
        asked = git.asked + web.asked
        assert "the operator forbids remote sources" in refusal(app, no_remote, env=ARGOCD)
        assert git.asked + web.asked == asked


def test_an_address_that_only_appears_during_the_build_is_not_fetched_either(tmp_path, serve, no_remote):
    web = serve()
    write(web.folder, {"patch.yaml": config_map("base", "{patched: 'yes'}")})
    # Not 127.0.0.1, which Go never sends to a proxy; on Linux this is the same server.
    patch = [{"op": "add", "path": "/path", "value": f"http://0.0.0.0:{web.port}/patch.yaml"}]
    files = {
        OWN: "resources: [../base]\ntransformers: [made]",
        "app/made/kustomization.yaml": json.dumps(
            {"resources": ["t.yaml"], "patches": [{"target": {"name": "t"}, "patch": json.dumps(patch)}]}
        ),
        "app/made/t.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\n",
    }
    app = write(tmp_path / "repo", files | BASE) / "app"
    assert "proxyconnect" in refusal(app, no_remote, env=ARGOCD)
    assert web.asked == []
    assert "patched" in rendered(app, env=ARGOCD)


def test_a_remote_base_cannot_turn_to_this_machine(tmp_path, serve):
    git, local = serve(GitHandler), commit(tmp_path / "local", BASE)
    program = write(tmp_path, {"program": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "program"
    legacy = {"apiVersion": "a/v1", "kind": "../" * 30 + str(program), "metadata": {"name": "a"}}
    commit(
        git.folder / "org/bases",
        {
            "file/kustomization.yaml": f"resources: ['file://{local}//base']",
            "legacy/kustomization.yaml": json.dumps({"generators": [json.dumps(legacy)]}),
        },
    )
    for base, message in {
        "file": "transport 'file' not allowed",
        "legacy": "unable to find plugin root",
    }.items():
        app = write(
            tmp_path / "repo/app", {"kustomization.yaml": f"resources: ['{git.url}/org/bases//{base}']"}
        )
        assert message in refusal(app, env=ARGOCD)
    assert not (tmp_path / "ran").exists()


def test_a_kustomization_runs_only_listed_exec_functions(tmp_path):
    generator = function_config({"exec": {"path": "./generate"}}, "generator")
    kustomization = {
        "generators": ["f.yaml"],
        "transformers": [function_config({"exec": {"path": "rename"}})],
    }
    files = {OWN: json.dumps(kustomization), "app/f.yaml": generator, "app/made.yaml": config_map("made")}
    app = write(tmp_path / "repo", files) / "app"
    assert "'./generate' is not on the operator's list" in refusal(app, env=ARGOCD)
    listed = {"./generate": ["/bin/cat", "made.yaml"], "rename": ["/bin/sed", "s/name: made/name: renamed/"]}
    policy = f"--policy={write(tmp_path, {'policy.yaml': json.dumps({'exec': listed})}) / 'policy.yaml'}"
    assert list(by_name(rendered(app, policy, env=ARGOCD))) == ["renamed"]
    write(app, {"f.yaml": function_config({"exec": {"path": "rename", "args": ["e id"]}})})
    assert "may not be given arguments" in refusal(app, policy, env=ARGOCD)


@pytest.mark.parametrize(
    ("kustomization", "message"),
    [
        (f"resources: [{ESCAPE}]", "is outside the repository"),
        (f"Reſourceſ: [{ESCAPE}]", "is outside the repository"),
        (f"<<: {{components: [{ESCAPE}]}}", "is outside the repository"),
        (f"resources: ['https://../{ESCAPE}']", "is outside the repository"),
        ("resources: ['file:///outside']", "is outside the repository"),
        ("resources: [!!binary Li4vLi4vb3V0c2lkZQ==]", "has a YAML tag"),
        ("resources: [../link]", "leads out of the repository"),
        ("configMapGenerator: [{name: a, files: [../link/base.yaml]}]", "leads out of the repository"),
        (
            "configMapGenerator: [{name: a, files: [../base/base.yaml]}]\nresources: [../base]",
            "is not in or below",
        ),
        ("helmCharts: [{name: a}]", "enableHelm: true"),
        ("generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator}']", "enableHelm: true"),
        ("generators: ['{apiVersion: a/v1, kind: Program}']", "legacy plugins are off"),
        (
            json.dumps({"generators": [function_config({"starlark": {"path": "a"}})]}),
            "names no container image",
        ),
    ],
)
def test_a_kustomization_reaches_nothing_outside_the_repository(tmp_path, kustomization, message):
    write(
        tmp_path / "outside",
        {"kustomization.yaml": "resources: [base.yaml]", "base.yaml": config_map("secret")},
    )
    write(tmp_path / "repo", {OWN: kustomization, "link": Path("../outside"), **BASE})
    assert message in refusal(tmp_path / "repo/app", env=ARGOCD)


@pytest.mark.parametrize("target", ["/data", '/data,"target=/data,readonly'])
def test_an_untrusted_function_cannot_write_to_the_kustomization(tmp_path, target):
    mounts = [{"type": "bind", "src": ".", "dst": target, "rw": True}]
    generator = function_config({"container": {"image": "not a name", "mounts": mounts}})
    write(tmp_path, {OWN: json.dumps({"generators": [generator]})})
    assert "a function's mount" in refusal(tmp_path / "app", env=ARGOCD)


@pytest.mark.parametrize("value", ["true", "True", "false", "False", "no", ""])
def test_local_config_is_dropped_for_the_same_values_as_in_kustomize(tmp_path, value):
    marked = config_map("marked", **{"config.kubernetes.io/local-config": value})
    write(tmp_path, {OWN: "resources: [../base, marked.yaml]", "app/marked.yaml": marked, **BASE})
    output = rendered(tmp_path / "app")
    assert output == run("kustomize", "build", tmp_path / "app").stdout
    assert ("marked" in by_name(output)) == (value == "false")


def test_a_file_in_dot_git_can_be_named_on_a_laptop_only(tmp_path):
    generator = "configMapGenerator: [{name: head, files: [.git/HEAD]}]"
    app = commit(tmp_path / "repo", {"kustomization.yaml": generator})
    assert rendered(app) == run("kustomize", "build", app).stdout
    assert ".git/HEAD" in refusal(app, env=ARGOCD | {"ARGOCD_APP_SOURCE_PATH": "."})
