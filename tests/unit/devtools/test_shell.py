import threading

import pytest

from devtools.shell import DevError, beside, run


def test_work_beside_a_block_runs_meanwhile_and_is_done_when_the_block_is_left():
    meeting = threading.Barrier(2, timeout=60)
    done = []

    def install():
        meeting.wait()
        done.append(run("echo", "installed"))

    with beside(install):
        meeting.wait()
    assert done == ["installed\n"]


def test_a_failure_beside_a_block_is_not_lost():
    with pytest.raises(DevError, match="`false` exited with 1"), beside(lambda: run("false")):
        pass
