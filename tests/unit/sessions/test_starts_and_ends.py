from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.marks.summary import fold
from podshed.policy.rules import Policy
from podshed.sessions.ends.closer import SessionCloser
from podshed.sessions.ends.evidence import end_debug_containers, end_on_request
from podshed.sessions.ends.kubelet import Scrape, idle_kinds
from podshed.sessions.entry import Entry, judge, open_session, program_name
from tests.unit.pods import NOON, at, marks, pod, session

SETTLE = timedelta(seconds=35)
IDLE = frozenset({"exec", "attach"})


@pytest.mark.parametrize(
    ("command", "program"),
    [
        (["/bin/sh", "-c", "secret"], "sh"),
        (["mysql -psecret"], "mysql"),
        (["TOKEN=se/cret", "x"], "?"),
        ([], ""),
    ],
)
def test_only_the_programs_name_is_recorded(command, program):
    assert program_name(command) == program


@pytest.mark.parametrize(
    ("namespace", "user", "recorded"),
    [("functions", "broker", False), ("functions", "other", True), ("shop", "broker", True)],
)
def test_only_its_creator_enters_a_function_pod_unrecorded(namespace, user, recorded):
    function = pod(
        namespace=namespace,
        labels={"podshed.dev/function": "x"},
        annotations={"podshed.dev/created-by": "broker"},
    )
    entry = Entry("exec", user, (), "", ["sh"], NOON)
    assert (judge(entry, function, Policy(), "functions") is not None) is recorded


def test_a_pending_done_ends_earlier_sessions_but_not_the_one_that_opens():
    after = open_session(marks(session(), done_by="dev"), "new", session(started=at(minutes=1)))
    assert [each.ended_by for each in after.sessions.values()] == ["user", None]
    assert not after.done_by


def test_done_reaches_folded_sessions_too():
    many = fold(marks(*(session(started=at(seconds=n)) for n in range(100))))
    assert end_on_request(replace(many, done_by="other"), at(hours=1)).active
    assert not end_on_request(replace(many, done_by="dev"), at(hours=1)).active


class Node:
    """Stands for the background reader of kubelets."""

    reading = None

    def latest(self, *_):
        return self.reading


def close_in_steps(before, *steps):
    node = Node()
    closer, running = SessionCloser(node, SETTLE), pod({"nodeName": "n"})
    for now, node.reading in steps:
        before, again = closer.close("key", running, before, Policy(), now)
    return before, again


@given(st.integers(-100, 100), st.integers(-3600, 3600))
def test_a_zero_counts_only_if_read_a_settle_after_the_session_was_seen(read_after, skew):
    zero = Scrape(at(seconds=read_after), IDLE)
    after, _ = close_in_steps(marks(session(started=at(seconds=skew))), (NOON, None), (at(seconds=100), zero))
    assert after.active is (read_after < 35)


def test_each_kind_of_stream_has_its_own_count():
    reading = Scrape(at(minutes=1), frozenset({"attach"}))
    after, again = close_in_steps(
        marks(session(), session(kind="attach")), (NOON, None), (reading.at, reading)
    )
    assert [each.open for each in after.sessions.values()] == [True, False]
    assert again == at(seconds=62)


def test_an_unreadable_kubelet_ends_nothing_until_max_session():
    failed = Scrape(at(minutes=1), error="unreachable")
    after, _ = close_in_steps(marks(session()), (NOON, None), (at(hours=7), failed))
    assert (after.active, after.state.kubelet_error) == (True, "unreachable")
    after, again = close_in_steps(after, (at(hours=8), failed))
    assert (after.sessions["s0"].ended_by, after.state.kubelet_error, again) == ("deadline", "", None)


def test_a_pod_is_not_looked_at_again_before_its_failing_kubelet_is():
    failed = Scrape(at(minutes=1), error="unreachable", failures=4)
    _, again = close_in_steps(marks(session()), (NOON, None), (failed.at, failed))
    assert again == at(seconds=76)


def debugged(state):
    statuses = [{"name": "dbg", "state": state}]
    return pod({"ephemeralContainers": [{"name": "dbg"}]}, {"ephemeralContainerStatuses": statuses})


def test_a_debug_session_lasts_as_long_as_its_container():
    before = marks(session(kind="debug", container="dbg"))
    assert end_debug_containers(before, pod(), at(seconds=34), SETTLE).active
    never_came = end_debug_containers(before, pod(), at(seconds=35), SETTLE)
    assert not never_came.active
    assert end_debug_containers(never_came, debugged({"running": {}}), at(hours=1), SETTLE).active
    done = debugged({"terminated": {"finishedAt": at(minutes=5)}})
    assert end_debug_containers(before, done, at(hours=1), SETTLE).sessions["s0"].ended == at(minutes=5)


def series(path, count, method="POST"):
    labels = f'long_running="true",method="{method}",path="{path}",server_type="readwrite"'
    return f"kubelet_http_inflight_requests{{{labels}}} {count}\n".encode()


@given(st.lists(st.tuples(st.sampled_from(["exec", "attach", "portForward"]), st.integers(0, 2))))
def test_a_kind_is_idle_only_if_every_series_of_it_is_zero(counts):
    text = series("metrics", 1) + b"".join(series(path, n, f"M{i}") for i, (path, n) in enumerate(counts))
    assert idle_kinds(text) == IDLE - {path for path, count in counts if count}


def test_metrics_without_the_count_are_not_a_zero():
    with pytest.raises(PodshedError, match="kubelet_http_inflight_requests"):
        idle_kinds(b"node_cpu_usage 1\n")
