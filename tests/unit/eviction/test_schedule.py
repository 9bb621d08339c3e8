import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.eviction.blockers import is_held, why_kept
from podshed.eviction.schedule import due_of, notice
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Owner
from podshed.marks.pod import Hold
from podshed.marks.records import KeystoneExit
from podshed.marks.summary import fold
from podshed.policy.parser import parse_policy
from tests.unit.pods import NOON, at, ended, marks, pod, session

RULES = [{"name": "oncall", "linger": "2h"}, {"name": "harsh", "linger": "0s", "keep": ["job"]}]
POLICY = parse_policy(json.dumps({"rules": [rule | {"match": {"users": ["*"]}} for rule in RULES]}))
METADATA = pod().metadata


def due(given_marks, seen=NOON):
    return due_of(METADATA, notice(METADATA, given_marks, seen), POLICY)


@pytest.mark.parametrize(
    ("given_marks", "time"),
    [
        (marks(ended(at(minutes=5))), at(minutes=20)),
        (marks(ended(at(minutes=5)), session(action="mark")), None),
        (marks(ended(at(minutes=5), action="mark")), None),
        (marks(ended(at(minutes=5)), ended(at(minutes=9), action="mark")), at(minutes=24)),
        (marks(ended(NOON, rule="oncall"), ended(NOON, rule="harsh")), at(hours=2)),
        (marks(ended(NOON, rule="harsh", on_behalf_of=("dev",))), at(seconds=10)),
        (marks(taint="evict"), at(minutes=15)),
        (marks(taint="mark"), None),
        (marks(taint="yes"), None),
        (marks(session(action="mark"), taint="evict"), None),
        (marks(ended(at(hours=1), action="mark"), taint="evict"), at(minutes=75)),
    ],
)
def test_a_pod_is_due_a_linger_after_its_last_session_or_its_taint(given_marks, time):
    found = due(given_marks)
    assert (found and found.at) == time


def test_a_kind_is_kept_only_if_every_cause_keeps_it():
    assert due(marks(ended(NOON), ended(NOON, rule="harsh"))).keep == {"job"}


def test_a_keystone_waits_for_no_session_and_no_linger():
    found = due(marks(session(), taint="evict").with_state(keystone=KeystoneExit("guard", 1, NOON)))
    assert (found.at, found.source, found.keep) == (NOON, "keystone", set())


SESSIONS = st.builds(
    lambda end, **fields: session(**fields) if end == 0 else ended(at(minutes=end), **fields),
    end=st.integers(0, 200),
    action=st.sampled_from(["mark", "evict"]),
    rule=st.sampled_from(["", "oncall", "harsh"]),
)


@given(st.lists(SESSIONS, min_size=1, max_size=6))
def test_folding_changes_no_decision(sessions):
    later = [ended(at(seconds=2), started=at(seconds=1), action="mark")] * 70
    whole = marks(*sessions, *later)
    assert fold(whole).state.summary
    assert due(fold(whole)) == due(whole)


def test_holding_again_does_not_restart_max_hold():
    first = notice(METADATA, marks(taint="evict", hold=Hold(at(hours=1), "dev", "")), NOON)
    released = notice(METADATA, replace(first, hold=None), at(hours=2))
    again = notice(METADATA, replace(released, hold=Hold(at(days=9), "dev", "")), at(hours=70))
    held = pod(annotations={"podshed.dev/hold-until": "set"})
    facts = held, again, due_of(METADATA, again, POLICY), Workload("replicated")
    assert is_held(*facts, at(hours=71)).until == at(hours=72)
    assert is_held(*facts, at(hours=72)) is None


@pytest.mark.parametrize(("age", "kept"), [(timedelta(seconds=1), True), (timedelta(minutes=1), False)])
def test_an_unknown_controllers_pod_that_was_tainted_from_birth_is_kept(age, kept):
    owner = Owner("example.com/v1", "Fleet", "f", "u")
    tainted = notice(METADATA, marks(taint="evict"), NOON)
    facts = tainted, replace(due(tainted), keep=frozenset()), Workload("custom", owner, owner), NOON
    assert (why_kept(pod(creationTimestamp=NOON - age), *facts) is not None) is kept
