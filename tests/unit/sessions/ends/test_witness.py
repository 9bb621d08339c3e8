"""What a witness's verdict ends. The witness is added at noon, and `settle` is 35 s."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.marks.summary import fold
from podshed.policy.rules import Policy
from podshed.sessions.ends.closer import SessionCloser
from podshed.sessions.ends.evidence import end_debug_containers
from tests.unit.pods import NOON, at, ended, marks, session
from tests.unit.witnessed import ASKS, BLIND, KILLED, RUNNING, exited, report, witness, witnessed

SETTLE = timedelta(seconds=35)
BUSY_NODE = SimpleNamespace(latest=lambda *_: None)


def close(before, *witnesses, seen=NOON, now=None):
    closer = SessionCloser(BUSY_NODE, SETTLE)
    closer.close("key", witnessed(), before, Policy(), seen)
    return closer.close("key", witnessed(*witnesses), before, Policy(), now or at(seconds=42))[0]


def end_of(after, key="s0"):
    found = after.sessions[key]
    return found.ended and ((found.ended - NOON).total_seconds(), found.ended_by, found.end_is_bound)


def test_the_end_is_dated_back_to_when_the_last_process_went():
    assert end_of(close(marks(session()), exited(report(quiet=30)))) == (12, "witness", False)


def test_a_verdict_that_is_read_late_gives_a_bound():
    after = close(marks(session()), exited(report(quiet=30)), now=at(seconds=300))
    assert end_of(after) == (270, "witness", True)


def test_a_command_that_was_never_seen_gets_a_bound():
    assert end_of(close(marks(session()), exited(report(quiet=39, sure=False)))) == (3, "witness", True)
    later = marks(session(started=at(seconds=4)))
    after = close(later, exited(report(quiet=39, sure=False)), seen=at(seconds=4))
    assert end_of(after) == (6, "witness", True)


def test_of_two_sessions_it_is_not_known_which_was_the_last():
    after = close(marks(session(), session(user="other")), exited(report()))
    assert end_of(after) == end_of(after, "s1") == (42, "witness", True)


@pytest.mark.parametrize("fields", [{"kind": "attach"}, {"container": "other"}, {"container": ""}])
def test_it_speaks_only_for_execs_into_its_container(fields):
    assert close(marks(session(**fields)), exited(report())).active


@pytest.mark.parametrize(
    "state",
    [
        RUNNING,
        KILLED,
        BLIND,
        ASKS,
        exited('{"blind":true,"clear":4000}'),
        exited('{"clear":-1}'),
        exited('{"clear":1e99}'),
        exited('{"clear":40'),
        exited("[" * 4096),
    ],
)
def test_only_a_whole_verdict_counts(state):
    assert close(marks(session()), state).active


@given(seen=st.integers(0, 40), clear=st.integers(0, 42), skew=st.integers(-3600, 3600))
def test_a_session_must_have_settled_by_the_last_look_whatever_the_nodes_clock_says(seen, clear, skew):
    state = exited(report(clear=clear), seconds=clear + skew)
    after = close(marks(session()), state, seen=at(seconds=seen))
    assert after.active is (seen + 35 > clear)
    assert after.active or after.sessions["s0"].ended == at(seconds=42)


def test_an_only_session_whose_process_was_seen_to_begin_need_not_settle():
    state, now = exited(report(clear=8, matched=True), seconds=9), at(seconds=10)
    assert end_of(close(marks(session()), state, now=now)) == (10, "witness", False)
    assert close(marks(session()), exited(report(clear=8), seconds=9), now=now).active
    for sessions in ([session(), session(user="held")], [session(started=at(seconds=5))]):
        assert all(each.open for each in close(marks(*sessions), state, now=now).sessions.values())


def test_a_forged_verdict_does_not_reach_later_sessions():
    later = marks(session(started=at(minutes=5)))
    assert close(later, exited(report(clear=10**8)), seen=at(minutes=5), now=at(hours=1)).active


def test_it_improves_on_the_kubelets_late_date_but_not_on_an_audit_record():
    state = exited(report(quiet=39, sure=False))
    assert end_of(close(marks(ended(at(seconds=35))), state)) == (3, "witness", True)
    assert end_of(close(marks(ended(at(seconds=35))), exited(report()))) == (35, "kubelet", False)
    exact = marks(session().end(at(seconds=20), "audit"))
    assert close(exact, state) == exact


@pytest.mark.parametrize(("containers", "stays_active"), [(["main"], False), (["other", "main"], True)])
def test_folded_sessions_end_if_they_were_all_in_its_container(containers, stays_active):
    folded = [session(container=name, started=at(seconds=-1)) for name in containers]
    many = fold(marks(*folded, *(session() for _ in range(100))))
    assert close(many, exited(report())).active is stays_active


def test_a_witness_keeps_no_folded_debug_session_open():
    many = fold(marks(*(session(kind="debug", container=f"d{n}") for n in range(70))))
    assert not end_debug_containers(many, witnessed(witness(RUNNING)), at(minutes=1), SETTLE).active
