import os
import shutil
import subprocess
import sys

import pytest

from devtools import checks, verbs
from devtools.layout import CHECKOUT
from devtools.shell import DevError


@pytest.fixture
def ran_on_a_mac(monkeypatch):
    commands = []
    monkeypatch.setattr(checks, "run_without_cluster", lambda: commands.append("check"))
    monkeypatch.setattr(sys, "platform", "darwin")
    return commands


def test_without_linux_the_unit_tests_run_and_what_was_left_out_is_named(ran_on_a_mac, monkeypatch, capsys):
    monkeypatch.delenv("CI", raising=False)
    verbs.test([])
    assert ran_on_a_mac == ["check"]
    assert "left out the cluster tests: they need Linux" in capsys.readouterr().err


def test_without_root_or_sudo_the_unit_tests_run_too(ran_on_a_mac, monkeypatch, capsys):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shutil, "which", lambda program: program != "sudo")
    verbs.test([])
    assert ran_on_a_mac == ["check"]
    assert "they need root" in capsys.readouterr().err


def test_ci_may_not_leave_the_cluster_tests_out(ran_on_a_mac, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(DevError, match="they need Linux"):
        verbs.test([])


def test_a_failed_check_fails_the_run_and_the_rest_still_run(tmp_path):
    with pytest.raises(DevError, match="false"):
        checks.run_all([["false"], ["touch", str(tmp_path / "ran")]])
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        (["tests/unit", "-k", "cluster"], False),
        (["tests/unit/devtools/test_verbs.py::test_x"], False),
        (["tests/unit", "tests/cluster/devtools"], True),
        (["tests"], True),
        (["-k", "x" * 300], True),
    ],
)
def test_the_cluster_is_started_only_for_arguments_that_may_reach_its_tests(arguments, needed, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    assert verbs.may_reach_cluster_tests(arguments) is needed


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 skipped")])
def test_in_ci_a_skipped_cluster_test_fails_unless_it_is_marked(tmp_path, ci, summary):
    (tmp_path / "tests/cluster").mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests/conftest.py", tmp_path / "tests")
    (tmp_path / "tests/cluster/test_it.py").write_text(
        "import pytest\n"
        "def test_plain(): pytest.skip('no cluster')\n"
        "@pytest.mark.may_skip('not packaged')\n"
        "def test_marked(): pytest.skip('no kpt')\n"
    )
    environment = {**os.environ, "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--rootdir=."]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert summary in done.stdout
