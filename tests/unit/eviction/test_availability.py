from dataclasses import replace
from datetime import timedelta

import pytest

from podshed.eviction.availability import next_step, replacement_serves, siblings_of
from podshed.eviction.turns import Lines, Pace
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Owner
from tests.unit.pods import NOON, at, pod

DEPLOYMENT = Workload(
    "replicated",
    Owner("apps/v1", "ReplicaSet", "web-abc", "web-abc", True),
    Owner("apps/v1", "Deployment", "web", "d", True),
    surge_patience=timedelta(minutes=10),
)


def replica(uid="other", *, ready=True, age=3600, owner="web-abc", node="", **metadata):
    since = at(seconds=-age)
    reference = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": owner,
        "uid": owner,
        "controller": True,
    }
    return pod(
        {"nodeName": node},
        {"conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": since}]},
        uid=uid,
        labels={"pod-template-hash": owner.rpartition("-")[2]},
        ownerReferences=[reference],
        creationTimestamp=since,
        **metadata,
    )


ME = replica("me")


def step(desired, *others, lost=(), **changes):
    workload = replace(DEPLOYMENT, desired=desired, **changes)
    return next_step(workload, siblings_of(ME, workload, [ME, *others]), NOON, lost)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (step(2, replica()), "evict"),
        (step(2, replica(owner="web-next")), "evict"),
        (step(2, replica(owner="web-canary-abc")), "wait"),
        (step(2, replica(deletionTimestamp=NOON)), "wait"),
        (step(3, replica(), replica(ready=False)), "wait"),
        (step(2, replica(age=5), min_ready=timedelta(seconds=30)), "wait"),
        (step(2, replica(ready=False, age=5)), "wait"),
        (step(2, replica(ready=False)), "surge"),
        (step(2, replica(ready=False), surge_patience=None), "wait"),
        (step(1), "surge"),
        (step(1, surge_patience=None), "evict"),
        (step(3, replica(), replica(ready=False, node="dead"), lost={"dead"}), "evict"),
    ],
)
def test_a_ready_pod_goes_only_if_its_workload_can_spare_it(found, expected):
    assert found == expected


def test_a_pod_that_left_its_controller_waits_for_a_whole_set_of_others():
    workload = replace(DEPLOYMENT, desired=2)
    steps = [next_step(workload, siblings_of(ME, workload, [replica()] * n), NOON) for n in (1, 2)]
    assert steps == ["wait", "evict"]


@pytest.mark.parametrize(("age", "serves"), [(0, False), (2, True)])
def test_a_replacement_gets_a_moment_to_reach_every_proxy(age, serves):
    workload = replace(DEPLOYMENT, desired=1)
    assert replacement_serves(workload, siblings_of(ME, workload, [replica(age=age)]), NOON) is serves


def test_only_the_first_in_a_line_goes_and_leaving_wakes_the_next():
    woken = []
    lines = Lines(woken.append)
    assert [lines.first_since("web", key, NOON) for key in "abc"] == [NOON, None, None]
    assert lines.first_since("db", "d", NOON) == NOON
    lines.leave("b")
    assert woken == []
    lines.first_since("unready", "a", NOON)
    assert woken == ["c"]


def test_a_long_quiet_earns_no_burst():
    pace = Pace(lambda _: None)
    pace.use("earlier", at(days=-1))
    assert [pace.slot(key, 6, NOON) for key in "ab"] == [NOON, None]
    pace.use("a", NOON)
    assert pace.slot("b", 6, at(seconds=1)) == at(seconds=10)
