import subprocess

import pytest
import yaml

from tests.cluster.harness import run, wait_until
from tests.cluster.harness.commands import environment
from tests.cluster.render.examples import APPS, example_files, push_script, push_set_team
from tests.unit.render.apps import by_name, command, config_map, pipeline, refusal, rendered, write


@pytest.fixture
def env(cluster):
    return {"PODSHED_FUNCTION_NAMESPACE": cluster.namespace}


@pytest.fixture(scope="module")
def shell():
    return push_script("shell", 'eval "$SCRIPT"')


def test_a_kustomization_with_a_function_renders_as_kustomize_does(tmp_path, env):
    app = write(tmp_path, example_files(push_set_team())) / APPS[1]
    expected = run(
        "podshed", "fn", "run", "--", "kustomize", "build", "--enable-alpha-plugins", app, env=env
    ).stdout
    assert rendered(app, env=env) == expected
    assert "team: billing" in expected


def test_a_kptfile_runs_its_images(tmp_path, env):
    mutator = {"image": push_set_team(), "configMap": {"team": "a"}}
    kptfile = {
        "apiVersion": "kpt.dev/v1",
        "kind": "Kptfile",
        "metadata": {"name": "p"},
        "pipeline": {"mutators": [mutator]},
    }
    write(tmp_path, {"Kptfile": yaml.safe_dump(kptfile), "a.yaml": config_map("a", "{team: unassigned}")})
    assert by_name(rendered(tmp_path, env=env))["a"]["data"] == {"team": "a"}


def test_a_function_gets_its_variables_and_mounts(tmp_path, env, shell):
    script = 'cat /data/map.yaml >/scratch/copy; sed "s/VALUE/$GIVEN-$COPIED/" /scratch/copy'
    mounts = [{"src": "data", "dst": "/data"}, {"type": "tmpfs", "dst": "/scratch"}]
    step = {"image": shell, "env": [f"SCRIPT={script}", "GIVEN=a", "COPIED"], "mounts": mounts}
    write(tmp_path, {"podshed.yaml": pipeline({"function": step}), "data/map.yaml": config_map("VALUE")})
    assert list(by_name(rendered(tmp_path, env=env | {"COPIED": "b"}))) == ["a-b"]


def test_the_pods_of_later_steps_start_while_the_first_step_runs_and_go_when_it_is_stopped(
    tmp_path, cluster, env, shell
):
    steps = [
        {"function": {"image": shell, "env": {"SCRIPT": script}}} for script in ("sleep 600", "cat", "cat")
    ]
    write(tmp_path, {"podshed.yaml": pipeline(*steps)})
    with subprocess.Popen(command(tmp_path), env=environment(env), stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: len(cluster.list("pods")) >= 3, "three pods at once")
        finally:
            process.terminate()
        assert process.stdout.read() == b""
    wait_until(lambda: not cluster.list("pods"), "the pods to go")


def test_an_image_that_is_not_there_names_its_step(tmp_path, env, shell):
    write(tmp_path, {"podshed.yaml": pipeline({"function": {"image": f"{shell}-gone"}})})
    assert f"step 1 (function {shell}-gone): " in refusal(tmp_path, env=env)
