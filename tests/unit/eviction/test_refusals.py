from datetime import timedelta

import pytest

from podshed.eviction import facts as ask
from podshed.eviction.api import refusal as read_refusal
from podshed.eviction.causes import Cause
from podshed.eviction.facts import Failure
from podshed.policy.rules import Policy
from tests.unit.eviction.scenes import TAINTED, outcome, replica, step
from tests.unit.fake_client import CUT, refusal
from tests.unit.pods import NOON, at

BUDGET = Cause.BUDGET(name="web ")
WEBHOOK = Cause.REFUSED(request="the eviction", error="not now")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (refusal(429, "Cannot evict pod as it would violate the pod's disruption budget."), Cause.BUDGET),
        (refusal(500, "This pod has more than one PodDisruptionBudget"), Cause.BUDGETS),
        (refusal(429, 'admission webhook "guard" denied the request: busy'), Cause.REFUSED),
        (refusal(500, 'admission webhook "guard" denied the request: broken'), Cause.REFUSED),
        (refusal(403, 'User "x" cannot create resource "pods/eviction"'), Cause.RIGHTS),
        (refusal(500, "etcdserver: request timed out"), None),
        (CUT, None),
    ],
)
def test_a_refusal_is_told_from_an_answer_that_leaves_it_open(error, cause):
    found = read_refusal(error, "the eviction")
    assert (found and found.cause) is cause


def test_an_eviction_that_is_refused_after_its_dry_run_is_retried_ever_more_slowly():
    marks, now, pauses = TAINTED, NOON, []
    for _ in range(8):
        assert outcome(step(replica(), marks=marks, now=now)) == "evict"
        claim, failure = now + timedelta(seconds=30), Failure(WEBHOOK, after_claim=True)
        marks = step(replica(), marks=marks, now=now, claimed_until=claim, failure=failure).marks
        assert not marks.claimed(now)
        woken_by_its_own_write = step(replica(), marks=marks, now=now)
        assert woken_by_its_own_write.marks == marks
        pauses.append((woken_by_its_own_write.blocked.until - now).total_seconds())
        now = woken_by_its_own_write.blocked.until
    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60]


def test_the_claim_stays_while_the_eviction_may_still_land():
    failure = Failure(WEBHOOK, after_claim=True, may_have_evicted=True)
    assert step(replica(), claimed_until=at(seconds=30), failure=failure).marks.claimed(NOON)


def test_no_eviction_follows_a_claim_that_is_about_to_lapse():
    assert outcome(step(replica(), claimed_until=at(seconds=30))) == "Evict"
    assert outcome(step(replica(), claimed_until=at(seconds=10))) == Cause.ERROR


@pytest.mark.parametrize(("dry_run", "expected"), [(BUDGET, Cause.BUDGET), (None, Cause.TURN)])
def test_a_pod_in_line_reports_a_refusal_for_as_long_as_it_holds(dry_run, expected):
    refused = step(replica(), answers={ask.DRY_RUN: BUDGET}).marks
    found = step(replica(), marks=refused, answers={ask.FIRST_SINCE: None, ask.DRY_RUN: dry_run})
    assert (outcome(found), found.blocked.keeps_turn) == (expected, True)


@pytest.mark.parametrize(("refused", "expected"), [(BUDGET, "Evict"), (WEBHOOK, Cause.REFUSED)])
def test_force_after_overrules_a_budget_and_nothing_else(refused, expected):
    scene = {"policy": Policy(force_after=timedelta(minutes=1)), "answers": {ask.DRY_RUN: refused}}
    marks = step(replica(), **scene).marks
    assert outcome(step(replica(), marks=marks, now=at(seconds=59), **scene)) != "evict"
    late = step(replica(), marks=marks, now=at(minutes=1), claimed_until=at(seconds=90), **scene)
    assert outcome(late) == expected
