import os
import select
import signal
import sys

import pytest

from podshed.render.policy import Policy
from podshed.render.programs import Programs

# The child keeps the program's output open, and a pipe by which the test sees it end.
LEAVES_A_CHILD = """
import os, subprocess, sys
with open("alive", "w") as alive:
    child = subprocess.Popen(["sleep", "600"], pass_fds=[alive.fileno()], start_new_session={detached})
print(child.pid)
"""


@pytest.fixture
def alive(tmp_path):
    (tmp_path / "home").mkdir()
    os.mkfifo(tmp_path / "home/alive")
    descriptor = os.open(tmp_path / "home/alive", os.O_RDONLY | os.O_NONBLOCK)
    yield descriptor
    os.close(descriptor)


def run(kind, scratch, *, detached):
    programs = Programs(Policy(), scratch, os.environ)
    command = [sys.executable, "-c", LEAVES_A_CHILD.format(detached=detached)]
    return (
        programs.run_tool(command) if kind == "tool" else programs.run_listed(command, scratch / "home", b"")
    )


@pytest.mark.parametrize("kind", ["tool", "listed"])
def test_a_child_that_a_program_leaves_behind_is_ended(tmp_path, alive, kind):
    assert run(kind, tmp_path, detached=False).code == 0
    assert select.select([alive], [], [], 30)[0]
    assert os.read(alive, 1) == b""


@pytest.mark.parametrize("kind", ["tool", "listed"])
def test_a_daemon_that_keeps_the_output_open_is_not_waited_for(tmp_path, alive, kind):
    result = run(kind, tmp_path, detached=True)
    try:
        with pytest.raises(BlockingIOError):
            os.read(alive, 1)
    finally:
        os.kill(int(result.stdout), signal.SIGKILL)
