"""What needs no cluster: refusing bad arguments, and completing commands and flags."""

import sys

import pytest

from podshed.cli.completion import complete
from podshed.cli.main import main


@pytest.fixture(autouse=True)
def _kubeconfig(tmp_path, monkeypatch):
    file = tmp_path / "config"
    file.write_text("contexts: [{name: prod}, {name: staging}]")
    monkeypatch.setenv("KUBECONFIG", str(file))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["taint", "--reason=x"], "say which pods"),
        (["taint", "--reason=x", "-A"], "say which pods"),
        (["taint", "--reason=x", "-l", ""], "--selector is empty"),
        (["taint", "--reason=x", "-l", "a=b", "--image="], "--image is empty"),
        (["taint", "--reason=x", "web", "-l", "a=b"], "not both"),
        (["taint", "--reason= ", "web"], "--reason is empty"),
        (["taint", "--reason", "x" * 501, "web"], "the most is 500"),
        (["clear"], "say which pods"),
        (["status", "web", "-A"], "use -n"),
        (["status", ""], "is not a pod"),
        (["status", "-n", ""], "--namespace is empty"),
        (["done", "deployment/web"], "is not a pod"),
        (["hold", "web", "--for=2", "--reason=x"], "not a duration"),
        (["pause", "--for=0s", "--reason=x"], "at least 1s"),
    ],
)
def test_bad_arguments_are_refused_before_the_cluster_is_asked(arguments, cause, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["kubectl-podshed", *arguments])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "partial", "offered"),
    [
        ([], "d", ["done", "doctor"]),
        (["-n", "shop"], "st", ["status"]),
        ([], "evict", []),
        (["nonsense"], "", []),
        (["taint"], "--m", ["--mark-only"]),
        (["status"], "--a", ["--all-namespaces", "--as", "--as-group"]),
        (["status", "-A", "-o"], "", ["json"]),
        (["status", "--context"], "", ["prod", "staging"]),
        ([], "--context=p", ["prod"]),
        (["hold", "--reason"], "", []),
        (["hold"], "", []),  # the kubeconfig is unusable, which completion keeps to itself
    ],
)
def test_completion_offers_what_can_come_next(words, partial, offered):
    candidates, directive = complete(words, partial)
    assert (list(candidates), directive) == (offered, ":4")


def test_the_shell_completes_file_names():
    assert complete(["status", "--kubeconfig"], "") == ({}, ":0")
    assert complete(["render"], "") == ({}, ":0")
