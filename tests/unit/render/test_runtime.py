"""What a render says when it can't reach the place where its functions would run."""

import json
import socket

import pytest

from tests.unit.render.apps import config_map, pipeline, refusal, write


@pytest.fixture
def app(tmp_path):
    steps = pipeline({"resources": ["a.yaml"]}, {"function": {"image": "registry.example/fn:1"}})
    broker = "entrypoints: {registry.example/fn: [/fn]}"
    return write(tmp_path, {"podshed.yaml": steps, "a.yaml": config_map("a"), "broker.yaml": broker})


def test_with_no_kubeconfig_the_error_names_the_flag(app):
    assert "--runtime podman" in refusal(app, env={"KUBECONFIG": app / "absent"})


def test_the_context_chooses_the_cluster_and_one_that_is_down_names_the_flag(app):
    with socket.socket() as current, socket.socket() as chosen:  # bound, so nothing else listens there
        servers = {}
        for name, held in (("current", current), ("chosen", chosen)):
            held.bind(("127.0.0.1", 0))
            servers[name] = f"127.0.0.1:{held.getsockname()[1]}"
        config = {
            "current-context": "current",
            "contexts": [{"name": name, "context": {"cluster": name}} for name in servers],
            "clusters": [{"name": n, "cluster": {"server": f"http://{at}"}} for n, at in servers.items()],
        }
        write(app, {"config": json.dumps(config)})
        env = {"KUBECONFIG": app / "config", "PODSHED_FUNCTION_CONFIG": app / "broker.yaml"}
        message = refusal(app, "--context=chosen", env=env)
        assert "absent" in refusal(app, "--context=absent", env=env)
    assert [at in message for at in servers.values()] == [False, True]
    assert "--runtime podman" in message


def test_an_engine_that_is_not_installed_is_named(app):
    assert "needs podman on PATH" in refusal(app, "--runtime=podman", env={"PATH": app})


@pytest.mark.parametrize("flag", ["--runtime=docker", "--context=other"])
def test_a_flag_does_not_go_round_a_lasting_broker(app, flag):
    assert "can't be used with $PODSHED_BROKER" in refusal(app, flag, env={"PODSHED_BROKER": app / "socket"})
