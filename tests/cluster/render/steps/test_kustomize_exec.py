import json

import pytest

from podshed.render import landlock
from tests.cluster.harness import run
from tests.cluster.render.steps.overlays import GitHandler, built, commit, policy
from tests.unit.render.apps import ARGOCD, by_name, config_map, function_config, refusal, rendered, write

OWN = "app/kustomization.yaml"
# Reports all that a function can know of its call.
REPORT = r"""#!/bin/sh
echo 'apiVersion: v1'; echo 'kind: ConfigMap'; echo 'metadata: {name: report}'; echo 'data:'; echo '  seen: |'
{ pwd -P; printf '<%s>\n' "$@"; echo "$COLOUR,$PAIR"; cat ../shared/note; cat; } | sed 's/^/    /'
"""
MADE = {"made.yaml": config_map("made")}
GENERATOR = function_config({"exec": {"path": "cat", "args": ["made.yaml"]}})


@pytest.mark.parametrize(
    "place",
    [
        """annotations: {config.kubernetes.io/function: "exec: {path: ./report, args: ['a b', '', $A]}"}""",
        """annotations:
    config.kubernetes.io/function: |
      exec:
        path: ./report
        args: [yes, 'yes', 1.10, 0755, 0x1f, 1_000, 1e3, 1e7, 0.00001, 3.14159265358,
          089, 1.2.3, -5, ~, --a=b]
        envs: [COLOUR=teal, PAIR=a=b, HOME]""",
        """annotations: {config.k8s.io/function: "exec: {path: ./report}"}""",
    ],
)
def test_a_function_in_a_base_gets_all_that_kustomize_would_give_it(tmp_path, place):
    files = {
        OWN: "resources: [../base]\nnamePrefix: p-",
        "base/kustomization.yaml": "generators: [configs/f.yaml]",
        "base/configs/f.yaml": f"apiVersion: a/v1\nkind: F\nmetadata:\n  name: f\n  {place}\n",
        "base/report": REPORT,
        "shared/note": "from a folder that no kustomization names\n",
    }
    app = write(tmp_path, files) / "app"
    assert rendered(app, "--allow-exec=./report") == built(app, "--enable-exec")
    assert "--allow-exec ./report" in refusal(app)


def test_a_function_that_a_patch_makes_runs_or_is_named(tmp_path):
    patch = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "function"}}
    annotation = {"config.kubernetes.io/function": "exec: {path: cat, args: [made.yaml]}"}
    patch["metadata"]["annotations"] = annotation | {"config.kubernetes.io/local-config": "true"}
    files = {
        "kustomization.yaml": "generators: [patched]\ntransformers: [none]\n"
        "buildMetadata: [originAnnotations]",
        "patched/kustomization.yaml": json.dumps(
            {"resources": ["f.yaml"], "patches": [{"patch": json.dumps(patch)}]}
        ),
        "patched/f.yaml": function_config({"exec": {"path": "replaced"}}),
        "none/kustomization.yaml": "resources: []",
    }
    app = write(tmp_path, files | MADE)
    output = rendered(app, "--allow-exec=cat")
    assert list(by_name(output)) == ["made"]
    assert output == built(app, "--enable-exec")
    assert "'cat' is not on the operator's list" in refusal(app, "--allow-exec=replaced")


@pytest.mark.parametrize(
    "kustomization",
    [
        "resources: ['{git}/org/bases//base']",
        "components: ['{git}/org/bases//component']",
        "resources: ['{git}/org/bases//nested']",
        "generators: ['{git}/org/bases//configs']",
        "generators: ['{web}/f.yaml']",
    ],
)
def test_a_remote_function_runs_or_is_named(tmp_path, serve, kustomization):
    git, web = serve(GitHandler), serve()
    files = {
        "base/kustomization.yaml": "generators: [f.yaml]",
        "base/f.yaml": GENERATOR,
        "component/kustomization.yaml": json.dumps({"kind": "Component", "generators": [GENERATOR]}),
        "nested/kustomization.yaml": f"resources: ['{git.url}/org/bases//base']",
        "configs/kustomization.yaml": "resources: [f.yaml]",
        "configs/f.yaml": "apiVersion: a/v1\nkind: F\n"
        "metadata: {name: f, configFn: {exec: {path: cat, args: [made.yaml]}}}",
        "unused/kustomization.yaml": json.dumps({"generators": [function_config({"exec": {"path": "x"}})]}),
        "damaged/kustomization.yaml": "[",
    }
    commit(
        git.folder / "org/bases",
        files | {f"{each}/made.yaml": MADE["made.yaml"] for each in ("base", "component")},
    )
    write(web.folder, {"f.yaml": GENERATOR})
    app = write(
        tmp_path / "app", {"kustomization.yaml": kustomization.format(git=git.url, web=web.url), **MADE}
    )
    output = rendered(app, policy(tmp_path, exec={"cat": ["/bin/cat", "..."]}), env=ARGOCD)
    assert list(by_name(output)) == ["made"]
    assert output == built(app, "--enable-exec")
    assert "'cat' is not on the operator's list" in refusal(app)


def test_a_remote_base_may_take_its_function_from_a_submodule(tmp_path, serve):
    git = serve(GitHandler)
    commit(git.folder / "org/configs", {"f.yaml": GENERATOR})
    bases = commit(git.folder / "org/bases", {"kustomization.yaml": "generators: [sub/f.yaml]", **MADE})
    run("git", "submodule", "add", f"{git.url}/org/configs", "sub", cwd=bases)
    commit(bases, {})
    app = write(tmp_path, {"kustomization.yaml": f"resources: ['{git.url}/org/bases']"})
    assert list(by_name(rendered(app, "--allow-exec=cat"))) == ["made"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"path": "cat", "args": ["absent"]},
            "the exec function 'cat' exited with code 1.\n/bin/cat: absent",
        ),
        ({"path": "cat", "envs": ["LD_PRELOAD=./a.so"]}, "may not be given `envs`"),
        ({"path": "cat", "arg": ["a"]}, "not 'arg'"),
        ({"path": "cat", "args": "made.yaml"}, "must be a list of strings"),
    ],
)
def test_a_function_that_cannot_run_says_why(tmp_path, spec, message):
    write(tmp_path, {OWN: json.dumps({"generators": [function_config({"exec": spec})]})})
    assert message in refusal(
        tmp_path / "app", policy(tmp_path, exec={"cat": ["/bin/cat", "..."]}), env=ARGOCD
    )


@pytest.mark.may_skip
@pytest.mark.skipif(not landlock.can_confine(network=True), reason="needs Landlock")
def test_under_a_policy_a_function_only_reads_the_repository_and_the_files_in_its_command(tmp_path):
    write(tmp_path, {"key": config_map("key"), "other": config_map("other"), "repo/far": config_map("far")})
    listed = {
        "cat": ["/usr/bin/env", f"KEY={tmp_path}/key", "cat", "..."],
        "touch": ["/usr/bin/touch", "..."],
        "unused": ["/bin/cat", f"{tmp_path}/other"],
    }

    def calling(name, argument):
        generator = function_config({"exec": {"path": name, "args": [argument]}})
        write(tmp_path / "repo", {OWN: json.dumps({"generators": [generator]})})
        return tmp_path / "repo/app", policy(tmp_path, exec=listed)

    assert list(by_name(rendered(*calling("cat", "../far"), env=ARGOCD))) == ["far"]
    assert list(by_name(rendered(*calling("cat", f"{tmp_path}/key"), env=ARGOCD))) == ["key"]
    assert "Permission denied" in refusal(*calling("cat", f"{tmp_path}/other"), env=ARGOCD)
    assert "Permission denied" in refusal(*calling("touch", "new"), env=ARGOCD)


def test_a_function_that_hangs_ends_with_the_time_limit(tmp_path):
    generator = function_config({"exec": {"path": "sleep", "args": ["600"]}})
    write(tmp_path, {"kustomization.yaml": json.dumps({"generators": [generator]})})
    assert "gave up after 1 s" in refusal(tmp_path, "--allow-exec=sleep", "--timeout=1s")
