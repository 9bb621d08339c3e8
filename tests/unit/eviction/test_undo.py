from dataclasses import replace
from datetime import timedelta

import pytest

from podshed.eviction import facts as ask
from podshed.eviction.causes import Cause
from podshed.eviction.steps import Offer
from podshed.eviction.undo import offer_patch
from podshed.marks.pod import Hold
from tests.unit.eviction.scenes import DEPLOYMENT, SURGING, outcome, replica, scaled, step, with_marks
from tests.unit.pods import at, marks, session

ENTERED = replace(SURGING, sessions={"s": session()})
UNTAINTED = replace(SURGING, taint=None).with_state(taint_seen=None)


def offered(pod, seconds=30):
    notes = offer_patch(pod.metadata, at(seconds=seconds))["metadata"]["annotations"]
    return replica(pod.metadata.uid, ready=pod.ready, annotations=notes)


def entered(pod):
    return with_marks(pod, marks(session(pod_uid=pod.metadata.uid)))


def held(pod):
    return with_marks(pod, marks(hold=Hold(at(hours=1), "dev", "")))


@pytest.mark.parametrize("ready", [True, False])
def test_a_pod_in_use_returns_only_once_its_replacement_is_the_cheapest_and_shut(ready):
    new = replica("new", ready=ready)
    assert step(new, marks=ENTERED) == Offer(new, at(seconds=30))
    assert outcome(step(offered(new, seconds=5), marks=ENTERED)) == "Offer"
    undone = step(offered(new), marks=ENTERED)
    assert (outcome(undone), undone.marks.state.surge) == ("UndoSurge", None)


@pytest.mark.parametrize("use", [entered, held])
@pytest.mark.parametrize("ready", [True, False])
def test_both_pods_stay_while_both_are_in_use(use, ready):
    found = step(use(replica("new", ready=ready)), marks=ENTERED)
    assert (outcome(found), found.marks.state.surge) == (Cause.OCCUPIED, SURGING.state.surge)
    assert "would end pod new" in found.marks.blocked


def test_a_session_that_has_yet_to_be_recorded_counts():
    found = step(replica("new"), marks=ENTERED, answers={ask.DEFERRED: {"new"}})
    assert outcome(found) == Cause.OCCUPIED


def test_a_returning_pod_that_nobody_needs_is_offered_in_place_of_one_in_use():
    assert step(entered(replica("new")), marks=UNTAINTED).pod.metadata.uid == SURGING.state.pod_uid


def test_no_cost_can_spare_an_unready_pod_beside_a_ready_one():
    unready = replica(SURGING.state.pod_uid, ready=False, owner=None)
    assert outcome(step(replica("new"), me=unready, marks=ENTERED)) == Cause.OCCUPIED


@pytest.mark.parametrize(("since", "expected"), [(5, Cause.OCCUPIED), (120, "Offer")])
def test_a_pod_in_a_blip_is_not_given_up_for_one_that_has_never_been_ready(since, expected):
    me = replica(SURGING.state.pod_uid, ready=False, was_ready=True, since=since, owner=None)
    assert outcome(step(held(replica("new", ready=False)), me=me, marks=UNTAINTED)) == expected


def test_a_pod_that_is_claimed_already_can_be_offered():
    claimed = with_marks(replica("new"), marks().with_state(claimed_until=at(seconds=30)))
    assert offer_patch(claimed.metadata, at(seconds=30))["metadata"] == {
        "resourceVersion": "1",
        "annotations": {"controller.kubernetes.io/pod-deletion-cost": "-2147483648"},
    }


def test_with_no_surplus_nothing_is_offered():
    assert outcome(step(marks=ENTERED, workload=DEPLOYMENT)) == "UndoSurge"


def test_a_workload_that_is_scaled_to_zero_gets_its_pod_back_unless_somebody_is_in_it():
    assert step(marks=SURGING, workload=scaled(0)).pod.metadata.uid == SURGING.state.pod_uid
    assert outcome(step(marks=ENTERED, workload=scaled(0))) == Cause.OCCUPIED


def test_a_pod_that_no_replica_set_wants_goes_although_its_taint_is_gone():
    rolled_out = replace(DEPLOYMENT, desired_of_owner=0)
    assert outcome(step(replica(owner="web-next"), marks=UNTAINTED, workload=rolled_out)) == "evict"


def test_a_replacement_that_never_gets_ready_is_withdrawn_and_tried_again_later():
    late = at(minutes=9)
    undone = step(offered(replica("new", ready=False), seconds=600), marks=SURGING, now=late)
    assert (outcome(undone), undone.blocked.cause) == ("UndoSurge", Cause.NOT_READY)
    later = [step(marks=undone.marks, now=late + timedelta(minutes=minutes)) for minutes in (9, 10)]
    assert [*map(outcome, later)] == [Cause.NOT_READY, "StartSurge"]
