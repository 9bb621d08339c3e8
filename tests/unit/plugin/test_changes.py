"""What `status` makes of witnesses' reports, and of their absence."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.marks.findings import read_findings
from podshed.plugin.doctor.witness import judge_witnesses
from podshed.plugin.phrases import session_end
from podshed.plugin.reports import report_pod
from podshed.plugin.terminal import Screen
from podshed.plugin.views import show_pod
from tests.unit.pods import NOON, at, ended, marks, patched, session
from tests.unit.witnessed import BLIND, KILLED, RUNNING, exited, report, witnessed

LEFT = marks(ended(at(seconds=40)))
NO_IMAGE = {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
ONE_FILE = exited(report(files=["/a"]))


def marked(pod, given=LEFT):
    return msgspec.structs.replace(pod, metadata=patched(pod.metadata, given))


def changes(pod, given=LEFT):
    [found] = report_pod(marked(pod, given), NOON).changes
    return found


@pytest.mark.parametrize(
    ("pod", "given", "words"),
    [
        (witnessed(), LEFT, "witness.enabled"),
        (witnessed(), LEFT.with_state(witness_error="a rule said no"), "a rule said no"),
        (witnessed(annotations={"kubernetes.io/config.mirror": "1"}), LEFT, "static"),
        (witnessed(spec={"os": {"name": "windows"}}), LEFT, "Windows"),
        (witnessed(RUNNING), LEFT, "reports once"),
        (witnessed(NO_IMAGE), LEFT, "ImagePullBackOff: no such image"),
        (witnessed(KILLED), LEFT, "exit code 137"),
        (witnessed(BLIND), LEFT, "can't see"),
        (witnessed(exited('{"clear":4000}\n')), LEFT, "did not finish"),
        (witnessed(exited(report(walk="none"))), LEFT, "could not open"),
    ],
)
def test_if_nobody_could_look_the_answer_is_not_known(pod, given, words, capsys):
    found = changes(pod, given)
    assert (found.files, words in found.not_known) == (None, True)
    show_pod(Screen(), report_pod(marked(pod, given), NOON), NOON)
    assert "not known" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("pod", "given", "words"),
    [
        (witnessed(exited(report(walk="gaps", files=["/a"]))), LEFT, "could not be read"),
        (witnessed(exited(report(walk="cut", files=["/a"]))), LEFT, "more files"),
        (witnessed(exited(report(files=["/a"]), started=-60)), LEFT, "clock is behind"),
        (witnessed(ONE_FILE, KILLED), LEFT, "in use since, and the witness ended"),
        (witnessed(ONE_FILE), marks(ended(at(hours=1), started=at(hours=1))), "in use since"),
    ],
)
def test_a_list_that_may_be_incomplete_says_why(pod, given, words):
    found = changes(pod, given)
    assert (found.files, words in found.not_known) == (("/a",), True)


def test_the_latest_whole_report_is_the_answer():
    found = changes(witnessed(ONE_FILE, exited(report(files=["/b", "/a"], processes=["nc"], more=5))))
    assert (found.files, found.more_files, found.processes, found.not_known) == (
        ("/a", "/b"),
        5,
        ("nc",),
        None,
    )


@given(st.integers(0, 200))
def test_a_report_that_the_kubelet_cut_short_shows_no_half_name_and_still_counts_all(length):
    files = [f"/file-{n}" for n in range(9)]
    if found := read_findings(report(files=files)[:length]):
        assert set(found.files) <= set(files)
        assert len(found.files) + found.more_files == 9


@given(st.text())
def test_any_forged_report_can_be_shown(text):
    for message in (text, report() + text):
        assert changes(witnessed(exited(message))).container == "main"


def test_a_forged_name_cannot_steer_the_terminal(capsys):
    pod = marked(witnessed(exited(report(files=["/\x1b[2J%1B%0D%FF"], processes=["\u202e"]))))
    show_pod(Screen(), report_pod(pod, NOON), NOON)
    shown = capsys.readouterr().out
    assert r"/\x1b[2J\x1b\r\xff" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("by", "is_bound", "words"),
    [
        ("witness", False, "after 3s (witness)"),
        ("witness", True, "within 3s (witness)"),
        ("kubelet", False, "within 3s (kubelet)"),
        ("a later release's", False, "after 3s (unknown)"),
    ],
)
def test_a_bound_is_not_shown_as_a_duration(by, is_bound, words):
    pod = marked(witnessed(), marks(session().end(at(seconds=3), by, is_bound=is_bound)))
    assert session_end(report_pod(pod, NOON).sessions[0]) == words


def test_doctor_warns_of_witnesses_that_fail_now():
    assert judge_witnesses("busybox", [marked(witnessed(KILLED, ONE_FILE))]).result == "ok"
    finding = judge_witnesses("busybox", [marked(witnessed(NO_IMAGE))])
    assert (finding.result, "shop/web-1" in finding.message) == ("warning", True)
