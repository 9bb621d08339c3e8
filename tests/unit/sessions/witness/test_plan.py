from datetime import timedelta

import pytest

from podshed.marks.witness import obstacle
from podshed.policy.rules import Policy, Rule
from podshed.sessions.ends.evidence import open_sessions
from podshed.sessions.witness.plan import Need, needs
from tests.unit.pods import NOON, at, ended, marks, session
from tests.unit.witnessed import ASKS, BLIND, KILLED, RUNNING, exited, report, witness, witnessed

NOW, DONE = at(seconds=50), exited(report())
POLICY = Policy(rules=(Rule("unwitnessed", witness=False),))


def plan(pod, *sessions):
    given = marks(*sessions)
    settled_at = {each: each.started + timedelta(seconds=35) for each in open_sessions(given)}
    return list(needs(pod, given, POLICY, settled_at, NOW))


def test_each_entered_container_gets_one_that_stays_until_its_latest_session_has_settled():
    sessions = ended(at(seconds=1)), session(started=at(seconds=45)), session(container="other")
    assert plan(witnessed(), *sessions) == [
        Need("main", timedelta(seconds=30), NOON),
        Need("other", timedelta(), NOON, admitted=NOON),
    ]


OPEN, LATER = session(), session(started=at(seconds=48))


@pytest.mark.parametrize(
    ("earlier", "sessions", "is_needed"),
    [
        pytest.param([], [session(kind="attach")], False, id="an attach"),
        pytest.param([], [session(rule="unwitnessed")], False, id="a rule against it"),
        pytest.param([], [ended(at(seconds=1))], True, id="ended just now, and changes are unknown"),
        pytest.param([], [ended(at(hours=-1), started=at(hours=-2))], False, id="ended long ago"),
        pytest.param([RUNNING], [OPEN, LATER], False, id="one is running"),
        pytest.param([DONE, RUNNING], [LATER], False, id="the latest is running"),
        pytest.param([{}], [OPEN], False, id="one has yet to start"),
        pytest.param([witness(RUNNING, "other")], [OPEN], True, id="another container's is running"),
        pytest.param([DONE], [ended(at(seconds=40))], False, id="it has reported"),
        pytest.param([DONE], [OPEN], True, id="its verdict came too soon for a session"),
        pytest.param([DONE], [LATER.end(NOW, "audit")], True, id="a session came after its report"),
        pytest.param([KILLED], [OPEN], False, id="killed"),
        pytest.param([KILLED], [OPEN, LATER], True, id="killed before a new session"),
        pytest.param([witness(KILLED, container_id="old")], [OPEN], True, id="killed by a restart"),
        pytest.param([ASKS], [OPEN], True, id="it needs another user"),
        pytest.param([BLIND], [OPEN, LATER], False, id="the runtime hides the target"),
        pytest.param([witness(BLIND, container_id="old")], [OPEN], True, id="its target had restarted"),
        pytest.param([DONE] * 10, [LATER], False, id="the limit"),
    ],
)
def test_whether_a_container_needs_one(earlier, sessions, is_needed):
    assert [need.container for need in plan(witnessed(*earlier), *sessions)] == ["main"] * is_needed


def test_later_witnesses_stay_longer_but_never_past_the_linger():
    waits = [plan(witnessed(*[DONE] * count), OPEN)[0].wait for count in range(10)]
    assert [wait / timedelta(minutes=1) for wait in waits] == [0, 0, 0, 0, 1, 2, 4, 8, 15, 15]


@pytest.mark.parametrize(
    ("pod", "words"),
    [
        (witnessed(annotations={"kubernetes.io/config.mirror": "1"}), "static"),
        (witnessed(spec={"os": {"name": "windows"}}), "Windows"),
        (witnessed(spec={"hostPID": True}), "hostPID"),
        (witnessed(spec={"containers": [{"name": "other"}]}), "was created with"),
        (witnessed(running=()), "is running"),
        (witnessed(deletionTimestamp=NOON), "is running"),
    ],
)
def test_some_pods_can_have_none(pod, words):
    assert words in obstacle(pod, "main")
    assert plan(pod, OPEN) == []
