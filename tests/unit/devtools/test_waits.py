import random

import pytest

from devtools import milestones
from devtools.shell import DevError, run
from devtools.waits import MAX_SLOWDOWN, PATIENCE, REPORT_EVERY, wait_for


class VirtualClock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock():
    return VirtualClock()


def test_a_wait_outlasts_its_patience_while_there_is_progress_and_shows_it(clock, capsys):
    def steps():
        return [f"step {number}" for number in range(int(clock.now // 100))]

    assert (
        wait_for("the job", lambda: clock.now > 10 * PATIENCE and "done", progress=steps, clock=clock)
        == "done"
    )
    assert "waiting for the job (" in (shown := capsys.readouterr().err)
    assert "step 15" in shown


def test_a_crash_loop_is_no_progress_and_the_error_names_the_last_step_and_the_cause(clock):
    def again_and_again():
        return ["Pulled", "Started"] * int(clock.now)

    with pytest.raises(DevError, match=r"no progress for 18\d s \(the last was: Started\): `false` exited"):
        wait_for("the pod", lambda: run("false"), progress=again_and_again, clock=clock)
    assert clock.now < PATIENCE + 3 * REPORT_EVERY


def test_endless_progress_does_not_make_an_endless_wait(clock):
    with pytest.raises(DevError, match="progress led nowhere"):
        wait_for("the pod", lambda: None, progress=lambda: [f"pod {clock.now}"], clock=clock)
    assert clock.now >= PATIENCE * MAX_SLOWDOWN


def test_a_short_wait_is_silent_and_never_asks_for_progress(clock, capsys):
    wait_for("the pod", lambda: clock.now > 5, progress=lambda: pytest.fail("asked"), clock=clock)
    assert capsys.readouterr().err == ""


def test_a_log_line_that_repeats_with_other_times_and_ids_is_one_milestone(tmp_path):
    (tmp_path / "kubelet.log").write_text(
        'I0102 15:04:05.123456      17 server.go:529] "Starting sync" id=1\n'
        'E0102 15:04:06.000000      17 server.go:600] "Failed to sync"\n'
        'I0102 15:04:07.654321      42 server.go:529] "Starting sync" id=2\n'
    )
    progress = milestones.in_logs(tmp_path / "kubelet.log", tmp_path / "not-yet.log")
    assert set(progress()) == {"kubelet: Starting sync"}


def test_an_image_that_is_being_unpacked_is_progress_and_a_growing_log_is_not(tmp_path):
    size = milestones.in_size(tmp_path, tmp_path / "not-there-yet")
    before = list(size())
    (tmp_path / "log").write_bytes(random.randbytes(100_000))
    assert list(size()) == before
    (tmp_path / "layer").write_bytes(random.randbytes(6_000_000))
    assert list(size()) != before
