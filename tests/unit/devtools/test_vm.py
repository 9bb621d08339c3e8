"""The guest's side of ./dev vm is a shell script, which runs here with files in place of its ports."""

import subprocess
import sys

import pytest

from devtools.shell import DevError
from devtools.vm import qemu


@pytest.fixture
def run_job(tmp_path):
    def run(*command):
        ports = [tmp_path / name for name in ("stdout", "stderr", "status")]
        for port in ports:
            port.touch()
        script = qemu.job_script(list(command), ports=str(tmp_path), folder=str(tmp_path))
        subprocess.run(["sh", "-c", script], check=True, timeout=60)
        return [port.read_text() for port in ports]

    return run


def test_both_outputs_and_the_exit_code_come_back_apart(run_job):
    script = "echo out >/dev/stdout; echo err >/dev/stderr; exit 3"
    assert run_job("sh", "-c", script) == ["out\n", "err\n", "booted\n3\n"]


def test_arguments_stay_text(run_job):
    words = ["a b", "$(echo no)", "'", "*", ""]
    assert run_job("printf", "%s\n", *words)[0].splitlines() == words


def test_a_command_that_does_not_exist_fails(run_job):
    _, stderr, status = run_job("no-such-command")
    assert "no-such-command" in stderr
    assert status == "booted\n127\n"


def test_the_choice_of_versions_reaches_the_guest(monkeypatch):
    monkeypatch.setenv("DEV_KUBERNETES", "1.30")
    assert "DEV_KUBERNETES=1.30" in qemu.job_script(["true"])


def test_a_shell_without_a_terminal_is_refused_before_anything_is_installed(monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: False)
    with pytest.raises(DevError, match="a shell needs a terminal"):
        qemu.run_in_vm("12", [])


@pytest.mark.parametrize(
    ("architecture", "cpuinfo", "expected"),
    [
        ("amd64", "flags\t: fpu vmx sse2\n", True),
        ("amd64", "flags\t: fpu svm\n", True),
        ("amd64", "flags\t: fpu hypervisor svm_lock\n", False),
        ("arm64", "Features\t: fp asimd\n", True),
    ],
)
def test_kvm_is_tried_only_where_the_processor_supports_it(architecture, cpuinfo, expected):
    assert qemu.can_virtualize(architecture, cpuinfo) is expected
