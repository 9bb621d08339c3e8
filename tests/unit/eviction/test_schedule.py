import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.eviction.causes import Cause
from podshed.eviction.schedule import due_of, notice
from podshed.marks.summary import fold
from podshed.policy.parser import parse_policy
from podshed.policy.rules import Policy
from tests.unit.eviction.scenes import TAINTED, outcome, replica, step
from tests.unit.pods import NOON, at, ended, marks, pod, session

RULES = [
    {"name": "oncall", "linger": "2h", "action": "evict"},
    {"name": "harsh", "linger": "0s", "keep": ["job"]},
]
POLICY = parse_policy(json.dumps({"rules": [rule | {"match": {"users": ["*"]}} for rule in RULES]}))
METADATA = pod().metadata


def due(given_marks, seen=NOON):
    return due_of(METADATA, notice(METADATA, given_marks, seen), POLICY)


@pytest.mark.parametrize(
    ("given_marks", "time"),
    [
        (marks(ended(at(minutes=5))), at(minutes=20)),
        (marks(ended(at(minutes=5), action="mark")), None),
        (marks(ended(at(minutes=5)), ended(at(minutes=9), action="mark")), at(minutes=20)),
        (marks(ended(NOON, rule="oncall"), ended(NOON, rule="harsh")), at(hours=2)),
        (marks(ended(NOON, rule="harsh", on_behalf_of=("dev",))), at(seconds=10)),
        (marks(taint="evict"), at(minutes=15)),
        (marks(taint="mark"), None),
        (marks(taint="yes"), None),
        (marks(session()), None),
        (marks(ended(at(hours=1), action="mark"), taint="evict"), at(minutes=15)),
        (marks(ended(at(hours=1)), taint="evict"), at(minutes=75)),
    ],
)
def test_a_pod_is_due_a_linger_after_its_last_session_or_its_taint(given_marks, time):
    found = due(given_marks)
    assert (found and found.at) == time


@pytest.mark.parametrize("cause", [marks(ended(at(hours=-1))), TAINTED])
def test_any_open_session_stops_the_eviction_and_leaves_it_with_no_date(cause):
    found = step(replica(), marks=cause.with_session("open", session(action="mark")))
    assert (outcome(found), found.marks.evict_at) == (Cause.SESSION, None)


def test_a_kind_is_kept_only_if_every_cause_keeps_it():
    assert due(marks(ended(NOON), ended(NOON, rule="harsh"))).terms.keep == {"job"}


@pytest.mark.parametrize(("action", "is_due"), [("evict", True), ("mark", False), ("ignore", False)])
def test_a_rehearsed_session_evicts_only_while_the_policy_says_so_and_a_real_one_always(action, is_due):
    policy = Policy(action=action)
    assert (due_of(METADATA, marks(ended(NOON, dry_run=True)), policy) is not None) is is_due
    assert due_of(METADATA, marks(ended(NOON)), policy)


def test_a_pod_keeps_the_time_at_which_it_first_fell_due():
    first = due(marks(ended(NOON))).first
    assert due(marks(ended(NOON), ended(at(days=1))).with_state(first_due=first)).first == at(minutes=15)


SESSIONS = st.builds(
    lambda end, **fields: session(**fields) if end == 0 else ended(at(minutes=end), **fields),
    end=st.integers(0, 200),
    action=st.sampled_from(["mark", "evict"]),
    rule=st.sampled_from(["", "oncall", "harsh"]),
    dry_run=st.booleans(),
)


@given(st.lists(SESSIONS, min_size=1, max_size=6))
def test_folding_changes_no_decision(sessions):
    later = [ended(at(seconds=2), started=at(seconds=1), action="mark")] * 70
    whole = marks(*sessions, *later)
    assert fold(whole).state.summary
    assert due(fold(whole)) == due(whole)
