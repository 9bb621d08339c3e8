"""The whole command, with exec functions, so that it needs neither a cluster nor Helm and Kustomize."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.unit.render.apps import (
    ARGOCD,
    attempt,
    by_name,
    command,
    config_map,
    pipeline,
    refusal,
    rendered,
    write,
)

LOCAL = {"config.kubernetes.io/local-config": "true"}
VALUES = """\
apiVersion: example.dev/v1
kind: Odd
metadata:
  name: odd
spec:
  enum:
  - =
  - on
  - 'no'
  mode: 0755
  size: 1e3
  day: 2001-12-14
  text: größe 😀
"""


def app_with(tmp_path, script, **files):
    steps = [{"resources": ["in.yaml"]}, {"function": {"exec": "./fn"}}]
    return write(
        tmp_path,
        {
            "podshed.yaml": pipeline(*steps),
            "in.yaml": config_map("a"),
            "fn": f"#!/bin/sh\n{script}\n",
            **files,
        },
    )


def test_values_pass_through_a_function_as_written(tmp_path):
    assert rendered(app_with(tmp_path, "cat", **{"in.yaml": VALUES}), "--allow-exec=./fn") == VALUES


def test_functions_see_local_config_and_their_configuration_but_the_output_has_neither(tmp_path):
    steps = [
        {"resources": ["manifests"]},
        {"function": {"exec": "./first", "configMap": {"on": "0755"}}},
        {"function": {"exec": "./second", "config": "config.yaml"}},
    ]
    files = {
        "manifests/b.json": json.dumps(yaml.safe_load(config_map("b"))),
        "manifests/a/a.yml": config_map("a", **LOCAL),
        "manifests/README.md": "text",
    }
    scripts = {name: f"#!/bin/sh\ntee {name}.seen\n" for name in ("first", "second")}
    write(
        tmp_path, {"podshed.yaml": pipeline(*steps), "config.yaml": config_map("config"), **files, **scripts}
    )
    assert list(by_name(rendered(tmp_path, "--allow-exec=./first", "--allow-exec=./second"))) == ["b"]
    first, second = (yaml.safe_load((tmp_path / f"{name}.seen").read_text()) for name in scripts)
    assert first["functionConfig"]["data"] == {"on": "0755"}
    assert second["functionConfig"]["metadata"]["name"] == "config"
    paths = [
        item["metadata"]["annotations"]["internal.config.kubernetes.io/path"] for item in second["items"]
    ]
    assert paths == ["manifests/a/a.yml", "manifests/b.json"]


def test_a_failing_step_is_named_and_its_message_cannot_drive_the_terminal(tmp_path):
    message = refusal(app_with(tmp_path, r"cat; printf 'no\033[2J' >&2; exit 4"), "--allow-exec=./fn")
    assert message == "podshed: step 2 (function ./fn): the function exited with code 4.\nno\\x1b[2J\n"


def test_an_empty_render_has_to_be_allowed(tmp_path):
    write(tmp_path, {"podshed.yaml": pipeline({"resources": ["a.yaml"]}), "a.yaml": config_map("a", **LOCAL)})
    assert "the render is empty" in refusal(tmp_path)
    assert rendered(tmp_path, "--allow-empty") == ""
    assert rendered(write(tmp_path, {"podshed.yaml": pipeline(allowEmpty=True)})) == ""


def test_a_render_gives_up_in_time_and_names_the_step(tmp_path):
    message = refusal(app_with(tmp_path, "sleep 600"), "--allow-exec=./fn", "--timeout=3s")
    assert "gave up after 3 s, in step 2 (function ./fn)" in message


def test_endless_output_is_cut_off(tmp_path):
    assert "printed more than 128 MiB" in refusal(app_with(tmp_path, "yes"), "--allow-exec=./fn")


def test_progress_shows_only_on_a_terminal(tmp_path):
    app = app_with(tmp_path, "cat")
    assert attempt(app, "--allow-exec=./fn").stderr == ""
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(
        command("--allow-exec=./fn"), cwd=app, env=env, stdout=subprocess.PIPE, stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"...  step 2 (function ./fn)" in shown
    assert b"s  step 2 (function ./fn)" in shown
    assert done.stdout.decode() == config_map("a")


def test_no_step_runs_until_all_have_been_checked(tmp_path):
    app = app_with(tmp_path, "touch ran; cat")
    assert (
        "step 3 (function sh, from the Application): the exec function 'sh' is not on the operator's list"
        in refusal(app, "--allow-exec=./fn", "--function={exec: sh}")
    )
    assert not (app / "ran").exists()


@pytest.mark.parametrize("marker", ["git", "argocd"])
@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"resources": ["../../outside/a.yaml"]}, "is outside the repository"),
        ({"resources": ["/a.yaml"]}, "is an absolute path"),
        ({"resources": ["link/a.yaml"]}, "leads out of the repository through a symlink"),
        ({"resources": ["nested"]}, "nested/a.yaml leads out"),
        ({"function": {"image": "a", "config": "link/a.yaml"}}, "leads out"),
        ({"function": {"image": "a", "mounts": [{"src": "nested", "dst": "/a"}]}}, "nested/a.yaml leads out"),
    ],
)
def test_no_path_leads_out_of_the_repository(tmp_path, marker, step, message):
    links = {"repo/app/link": Path("../../outside"), "repo/app/nested/a.yaml": tmp_path / "outside/a.yaml"}
    write(
        tmp_path, {"outside/a.yaml": config_map("secret"), "repo/app/podshed.yaml": pipeline(step), **links}
    )
    if marker == "git":
        (tmp_path / "repo/.git").mkdir()
    assert message in refusal(tmp_path / "repo/app", env=ARGOCD if marker == "argocd" else {})


def test_a_source_path_with_a_symlink_does_not_widen_the_repository(tmp_path):
    steps = pipeline({"resources": ["../../outside.yaml"]})
    write(
        tmp_path,
        {"outside.yaml": config_map("a"), "repo/app/podshed.yaml": steps, "repo/a/b/c": Path("../../app")},
    )
    assert "outside the repository" in refusal(
        tmp_path / "repo/a/b/c", env=ARGOCD | {"ARGOCD_APP_SOURCE_PATH": "a/b/c"}
    )


def test_the_application_and_then_the_operator_append_steps(tmp_path):
    rename = {name: ["/bin/sh", "-c", f"sed 's/name: a.*/&-{name}/'"] for name in ("mine", "project", "all")}
    policy = {
        "exec": rename,
        "append": [{"function": {"exec": "all", "config": "beside.yaml"}}],
        "projects": {"retail": {"append": [{"function": {"exec": "project"}}]}},
    }
    write(tmp_path, {"etc/render.yaml": json.dumps(policy), "etc/beside.yaml": config_map("config")})
    app = write(
        tmp_path / "repo/app",
        {"podshed.yaml": pipeline({"resources": ["a.yaml"]}), "a.yaml": config_map("a")},
    )
    env = ARGOCD | {"PODSHED_RENDER_POLICY": tmp_path / "etc/render.yaml"}
    parameters = {"ARGOCD_APP_PARAMETERS": json.dumps([{"name": "functions", "array": ["{exec: mine}"]}])}
    assert list(by_name(rendered(app, env=env | parameters))) == ["a-mine-project-all"]
    assert list(by_name(rendered(app, env=env | {"ARGOCD_APP_PROJECT_NAME": "other"}))) == ["a-all"]
    assert "unknown plugin parameter 'function'" in refusal(
        app, env=env | {"ARGOCD_APP_PARAMETERS": '[{"name": "function"}]'}
    )


def test_an_untrusted_repository_sees_none_of_the_environment(tmp_path):
    app = app_with(tmp_path / "app", "env >&2; cat")
    write(tmp_path, {"policy.yaml": json.dumps({"exec": {"./fn": [str(app / "fn")]}})})
    env = ARGOCD | {"TOKEN": "hunter2", "PODSHED_BROKER": ""}
    seen = attempt(app, "--policy=../policy.yaml", env=env).stderr
    assert "ARGOCD_APP_NAME=shop" in seen
    assert "hunter2" not in seen
    write(app, {"podshed.yaml": pipeline({"function": {"image": "a", "env": ["TOKEN"]}})})
    assert "may not read the variable TOKEN" in refusal(app, env=env)


def test_a_policy_that_cannot_be_read_stops_the_render(tmp_path):
    app = app_with(tmp_path, "cat", **{"policy.yaml": "remot: false\n"})
    assert "policy.yaml:1: unknown key 'remot' in the top level. Did you mean `remote`?" in refusal(
        app, "--policy=policy.yaml"
    )
    assert "empty.yaml is empty" in refusal(write(app, {"empty.yaml": ""}), "--policy=empty.yaml")
    assert "can't read the policy" in refusal(app, "--policy=gone.yaml")


def test_a_folder_with_nothing_to_render_says_what_it_lacks(tmp_path):
    assert "there is no podshed.yaml, kustomization.yaml or Kptfile" in refusal(tmp_path)
