from dataclasses import replace
from datetime import timedelta

import pytest

from podshed.eviction import facts as ask
from podshed.eviction.causes import Cause
from podshed.kube.objects import Owner
from podshed.policy.rules import Policy
from tests.unit.eviction.scenes import (
    DEPLOYMENT,
    SURGING,
    TAINTED,
    outcome,
    replica,
    scaled,
    step,
    with_marks,
)
from tests.unit.pods import NOON, UID, at

RECREATE = replace(DEPLOYMENT, surge_patience=None)
ROLLOUT = replace(
    RECREATE, top=DEPLOYMENT.owner, manager=Owner("argoproj.io/v1alpha1", "Rollout", "web", "r")
)
HASH_SELECTED = {ask.HASH_SELECTING_SERVICE: "web"}
STANDBY = replica(ready=False)


def cases(table):
    return pytest.mark.parametrize(("found", "expected"), table.values(), ids=table)


@cases(
    {
        "a sibling is ready": (step(replica()), "evict"),
        "in the next ReplicaSet": (step(replica(owner="web-next")), "evict"),
        "in a canary's": (step(replica(owner="web-canary-abc")), Cause.WORKLOAD),
        "but going": (step(replica(deletionTimestamp=NOON)), Cause.WORKLOAD),
        "but claimed": (
            step(with_marks(replica(), TAINTED.with_state(claimed_until=at(seconds=9)))),
            Cause.WORKLOAD,
        ),
        "one of two is not": (step(replica(), replica(ready=False, since=60)), Cause.WORKLOAD),
        "not for minReadySeconds": (
            step(replica(since=5), workload=replace(scaled(2), min_ready=timedelta(seconds=30))),
            Cause.WORKLOAD,
        ),
        "the sibling is starting": (step(replica(ready=False, since=5)), Cause.WORKLOAD),
        "the sibling is stuck": (step(replica(ready=False, since=60)), "StartSurge"),
        "stuck, and no surge": (
            step(replica(ready=False, since=60), workload=scaled(2, RECREATE)),
            Cause.WORKLOAD,
        ),
        "the sibling's node is down": (
            step(replica(), replica(ready=False, node="dead"), lost={"dead"}),
            "evict",
        ),
    }
)
def test_a_ready_pod_goes_only_if_its_workload_can_spare_it(found, expected):
    assert outcome(found) == expected


@cases(
    {
        "a Deployment": (step(), "StartSurge"),
        "that recreates": (step(workload=RECREATE), "evict"),
        "with a disk for one node": (step(answers={ask.CAN_RUN_TWICE: False}), "evict"),
        "behind a Service that selects the hash": (step(answers=HASH_SELECTED), Cause.HASH_SELECTOR),
        "whose outage is allowed": (step(answers=HASH_SELECTED, policy=Policy(allow_outage=True)), "evict"),
        "a Rollout": (step(workload=ROLLOUT), Cause.ONLY_POD),
        "a Rollout whose outage is allowed": (
            step(workload=ROLLOUT, policy=Policy(allow_outage=True)),
            "evict",
        ),
        "allowed but needless": (step(policy=Policy(allow_outage=True)), "StartSurge"),
    }
)
def test_an_only_pod_is_replaced_first_or_kept_unless_two_at_once_would_be_wrong(found, expected):
    assert outcome(found) == expected


def test_the_words_name_the_rollout_and_not_its_replica_set():
    assert "the only ready pod of Rollout web" in step(workload=ROLLOUT).marks.blocked


@pytest.mark.parametrize(
    ("unready", "expected"),
    [
        ({"was_ready": True, "since": 119}, Cause.WORKLOAD),
        ({"was_ready": True, "since": 120}, "evict"),
        ({"was_ready": False, "since": 5}, "evict"),
    ],
)
def test_a_pod_that_served_moments_ago_is_not_expendable_but_a_broken_one_is(unready, expected):
    me, other = replica(UID, ready=False, **unready), replica(ready=False, was_ready=True, since=5)
    assert outcome(step(other, me=me)) == expected


def beside_standby(*others, standby_replicas, workload=RECREATE):
    policy = Policy(standby_replicas=standby_replicas)
    return step(*others, workload=scaled(len(others) + 1, workload), policy=policy)


@cases(
    {
        "not declared": (beside_standby(replica(), STANDBY, standby_replicas=0), Cause.DEGRADED),
        "declared": (beside_standby(replica(), STANDBY, standby_replicas=1), "evict"),
        "more than declared": (beside_standby(STANDBY, STANDBY, standby_replicas=1), Cause.DEGRADED),
        "just started": (beside_standby(replica(ready=False, since=5), standby_replicas=1), Cause.WORKLOAD),
        "unscheduled": (beside_standby(replica(node=""), standby_replicas=1), Cause.DEGRADED),
        "a Deployment needs no word": (
            beside_standby(replica(), STANDBY, standby_replicas=0, workload=DEPLOYMENT),
            "StartSurge",
        ),
    }
)
def test_replicas_that_are_never_ready_cause_no_endless_wait(found, expected):
    assert outcome(found) == expected


def test_a_quota_that_stops_the_new_pod_is_named():
    for marks, replicas in ((TAINTED, 2), (SURGING, 1)):
        found = step(marks=marks, workload=replace(scaled(replicas), failure="exceeded quota: pods"))
        assert found.marks.blocked.endswith("can't be created: exceeded quota: pods")


def test_a_pod_that_left_its_controller_waits_for_a_whole_set_of_others():
    loose = replica(UID, owner=None)
    steps = [step(*[replica()] * count, me=loose, workload=scaled(2)) for count in (1, 2)]
    assert [*map(outcome, steps)] == [Cause.WORKLOAD, "evict"]


@pytest.mark.parametrize(("since", "expected"), [(0, Cause.SURGE), (2, "evict")])
def test_a_replacement_gets_a_moment_to_reach_every_proxy(since, expected):
    assert outcome(step(replica(since=since), marks=SURGING)) == expected
