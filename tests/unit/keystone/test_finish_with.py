"""Which containers are converted and how, and what is said when one holds up the worker."""

import base64
import subprocess
import uuid
from pathlib import Path

import msgspec
import pytest

from podshed.keystone.finish_with import sidecar_patch
from podshed.keystone.one_shots import is_one_shot
from podshed.keystone.problems import next_look, problems
from podshed.keystone.sidecar import as_sidecar
from podshed.kube.objects import Pod
from tests.unit.keystone.pods import FINISH_WITH, at, container, ended, pod, running
from tests.unit.keystone.test_admission import init_names, mutated, task

EXCEPT = "podshed.dev/finish-with-except"
NOT_YET = {"waiting": {"reason": "PodInitializing"}}
BACKING_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}


def vault_agent(config):
    variable = {"name": "VAULT_CONFIG", "value": base64.b64encode(config).decode()}
    return {"name": "vault-agent", "command": ["/bin/sh", "-ec"], "env": [variable]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (vault_agent(b'{"exit_after_auth": true}'), True),
        (vault_agent(b'{"exit_after_auth": false}'), False),
        (vault_agent(b"\xff"), False),
        ({"image": "hashicorp/vault:1.20", "args": ["agent", "-exit-after-auth"]}, True),
        ({"command": ["/bin/bao", "agent", "-exit-after-auth=true"]}, True),
        ({"command": ["vault", "agent", "-exit-after-auth=false"]}, False),
        ({"image": "vault", "command": ["sh", "-c", "vault agent -exit-after-auth; sleep 1d"]}, False),
        ({"image": "hashicorp/consul-template", "args": ["-once"]}, True),
        ({"image": "a.example/git-sync:v4", "args": ["--one-time"]}, True),
        ({"image": "a.example/git-sync:v4", "env": [{"name": "GITSYNC_ONE_TIME", "value": "true"}]}, True),
        ({"image": "a.example/git-sync:v4", "env": [{"name": "GITSYNC_ONE_TIME", "valueFrom": {}}]}, False),
        ({"image": "proxy", "args": ["-once"]}, False),
    ],
)
def test_only_a_helper_that_is_sure_to_exit_is_a_one_shot(fields, expected):
    assert is_one_shot({"name": "helper", **fields}) is expected


def test_named_and_known_containers_stay_whenever_they_were_injected():
    manifest = task(["a", "work", {"name": "b", "command": ["sh", "-c", "x"]}])
    manifest["metadata"]["annotations"] = {EXCEPT: " a,\nlater "}
    manifest = mutated(manifest)
    manifest["spec"]["containers"] += [{"name": "later"}, vault_agent(b'{"exit_after_auth": true}')]
    manifest = mutated(manifest)
    assert [each["name"] for each in manifest["spec"]["containers"]] == ["a", "work", "later", "vault-agent"]
    assert init_names(manifest) == ["b"]
    assert sidecar_patch(manifest) == []
    assert problems(msgspec.convert(manifest, Pod), at(0)) == []


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="there is no /dev/shm")
@pytest.mark.parametrize("shell", ["sh", "/bin/bash"])
def test_a_shell_command_keeps_its_process_and_exit_code_and_only_its_later_starts_wait(tmp_path, shell):
    (tmp_path / "sleep").write_text("#!/bin/sh\necho waited\n")
    (tmp_path / "sleep").chmod(0o755)
    name = uuid.uuid4().hex
    original = {"name": name, "command": [shell, "-c"], "args": ['echo $$ "$1"; exit 7', "-", "a  'b'"]}
    sidecar = as_sidecar(original, host_ipc=False)
    assert as_sidecar(sidecar, host_ipc=False) == sidecar
    try:
        for expected in ("", "waited\n"):
            command, env = sidecar["command"] + sidecar["args"], {"PATH": f"{tmp_path}:/bin"}
            with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
                assert process.stdout.read() == f"{expected}{process.pid} a  'b'\n"
            assert process.returncode == 7
    finally:
        Path(f"/dev/shm/.podshed-{name}").unlink()


def test_no_other_command_is_changed_and_the_nodes_memory_is_not_written():
    assert as_sidecar({"name": "a", "command": ["/envoy"]}, host_ipc=False)["command"] == ["/envoy"]
    assert "command" not in as_sidecar({"name": "a", "args": ["sh"]}, host_ipc=False)
    for name, host_ipc in (("a", True), ("a;b", False)):
        assert (
            "/dev/shm" not in as_sidecar({"name": name, "command": ["sh"]}, host_ipc=host_ipc)["command"][2]
        )


def converted(agent, last=None, *, proxy=NOT_YET, main=NOT_YET, init=None, hook=False):
    subject = pod(
        container("main", main),
        container("init", init or ended(0, 5), kind="init"),
        container("agent", agent, last, kind="sidecar"),
        container("proxy", proxy, kind="sidecar"),
        labels={FINISH_WITH: "main"},
        annotations={"podshed.dev/converted": "agent,proxy"},
        policy="Never",
    )
    manifest = msgspec.to_builtins(subject)
    manifest["status"]["startTime"] = at(0)
    for status in manifest["status"]["initContainerStatuses"]:
        status["started"] = bool(status["state"]["running"])
    manifest["spec"]["initContainers"][1]["lifecycle"] = {"postStart": {}} if hook else None
    return msgspec.convert(manifest, Pod)


@pytest.mark.parametrize(
    ("subject", "reason", "words"),
    [
        (converted(BACKING_OFF, ended(0)), "FinishWithHeldUp", "agent, which exits with code 0"),
        (converted(ended(3), ended(3)), "FinishWithHeldUp", "agent, which exits with code 3"),
        (converted({"waiting": {"reason": "ErrImagePull"}}), "FinishWithHeldUp", "agent, which can't start"),
        (converted(running(), proxy={"waiting": {"reason": "X"}}), "FinishWithHeldUp", "proxy, which can't"),
        (converted(BACKING_OFF, ended(0), proxy=running(), main=running()), "FinishWithRerun", "add agent"),
    ],
)
def test_the_container_that_is_in_the_way_is_named(subject, reason, words):
    [problem] = problems(subject, at(100))
    assert (problem.reason, words in problem.message, EXCEPT in problem.message) == (reason, True, True)


@pytest.mark.parametrize(
    "subject",
    [
        converted(NOT_YET),
        converted(ended(0)),
        converted(running(), ended(0)),
        converted(NOT_YET, init=ended(1), hook=True),
        converted(NOT_YET, init=running(), hook=True),
        converted(BACKING_OFF, ended(1), proxy=running()),
        converted(BACKING_OFF, ended(1), proxy=running(), main=running()),
    ],
)
def test_nothing_is_said_of_a_pod_that_is_on_its_way_or_held_up_by_its_own_init_container(subject):
    assert (problems(subject, at(100)), next_look(subject, at(6))) == ([], None)


def test_a_hook_that_does_not_return_is_reported_within_30_s_of_its_turn():
    subject = converted(NOT_YET, hook=True)
    due = next_look(subject, at(6))
    assert (problems(subject, at(6)), due) == ([], at(25))
    assert "postStart" in problems(subject, due)[0].message
    assert next_look(subject, due) is None


@pytest.mark.parametrize(
    ("labels", "annotations", "words"),
    [
        ({}, {EXCEPT: "main"}, "has no effect without the label"),
        ({FINISH_WITH: "main"}, {EXCEPT: "agnet"}, 'names "agnet", but there is no such container'),
        ({FINISH_WITH: "main", EXCEPT: "a"}, {}, "Make it an annotation"),
    ],
)
def test_a_mistake_in_the_annotation_is_named(labels, annotations, words):
    [problem] = problems(
        pod(container("main"), labels=labels, annotations=annotations, policy="Never"), at(0)
    )
    assert words in problem.message
