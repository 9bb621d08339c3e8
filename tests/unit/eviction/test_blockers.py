from dataclasses import replace
from datetime import timedelta

import pytest

from podshed.eviction.causes import Cause
from podshed.eviction.schedule import notice
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Owner
from podshed.marks.pod import Hold
from podshed.marks.records import KeystoneExit
from podshed.policy.rules import Policy
from tests.unit.eviction.scenes import TAINTED, outcome, replica, step
from tests.unit.pods import NOON, UID, at, ended, marks, pod, session
from tests.unit.witnessed import KILLED, RUNNING, exited, report, witnessed

KARPENTER, AUTOSCALER = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"
HONOURING = Policy(keep=frozenset({"safe-to-evict"}))


def annotated(key, value, *, before_the_mark=True, **scene):
    """The pod started 61 minutes before noon."""
    me = replica(UID, annotations={key: value})
    when_marked = me if before_the_mark else replica(UID)
    return step(replica(), me=me, marks=TAINTED.with_origin(when_marked.metadata), **scene)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("true", Cause.ASKED),
        ("2h", Cause.ASKED_FOR_A_TIME),
        ("1h0m30s", "evict"),
        ("1.5h", Cause.ASKED_FOR_A_TIME),
        ("false", "evict"),
        ("-2h", "evict"),
        ("", "evict"),
    ],
)
def test_do_not_disrupt_is_true_or_a_duration_from_the_pods_start(value, expected):
    assert outcome(annotated(KARPENTER, value)) == expected


def test_a_pod_says_when_its_protection_ends():
    found = annotated(KARPENTER, "2h")
    assert found.marks.evict_at == found.blocked.until == at(minutes=59)


def test_a_duration_beyond_any_date_breaks_nothing():
    assert outcome(annotated(KARPENTER, "9" * 30 + "h")) == "evict"


def test_safe_to_evict_counts_only_where_the_policy_says_so():
    assert outcome(annotated(AUTOSCALER, "false")) == "evict"
    assert outcome(annotated(AUTOSCALER, "false", policy=HONOURING)) == Cause.ASKED
    assert outcome(annotated(AUTOSCALER, "true", policy=HONOURING)) == "evict"


@pytest.mark.parametrize(
    ("key", "value", "policy"),
    [(KARPENTER, "true", None), (KARPENTER, "9000h", None), (AUTOSCALER, "false", HONOURING)],
)
def test_an_annotation_that_came_after_the_mark_lasts_max_hold(key, value, policy):
    steps = [annotated(key, value, before_the_mark=False, policy=policy, now=at(hours=h)) for h in (71, 72)]
    assert [*map(outcome, steps)] == [Cause.ASKED_LATE, "evict"]


def test_holding_again_does_not_restart_max_hold():
    me = replica(UID, annotations={"podshed.dev/hold-until": "set"})
    first = notice(me.metadata, marks(taint="evict", hold=Hold(at(hours=1), "dev", "")), NOON)
    released = notice(me.metadata, replace(first, hold=None), at(hours=2))
    again = notice(me.metadata, replace(released, hold=Hold(at(days=9), "dev", "")), at(hours=70))
    assert step(replica(), me=me, marks=again, now=at(hours=71)).blocked.until == at(hours=72)
    assert outcome(step(replica(), me=me, marks=again, now=at(hours=72))) == "evict"


@pytest.mark.parametrize(("age", "expected"), [(1, Cause.TEMPLATE), (60, "evict")])
def test_an_unknown_controllers_pod_that_was_tainted_from_birth_is_kept(age, expected):
    owner = Owner("example.com/v1", "Fleet", "f", "u")
    me = pod(creationTimestamp=TAINTED.state.taint_seen - timedelta(seconds=age))
    found = step(me=me, workload=Workload("custom", owner, owner), policy=Policy(keep=frozenset()))
    assert outcome(found) == expected


def test_a_keystone_waits_for_no_session_and_no_linger_and_no_kind_is_kept():
    exited = marks(session(), taint="evict").with_state(
        taint_seen=NOON, keystone=KeystoneExit("guard", 1, NOON)
    )
    assert outcome(step(marks=exited, workload=Workload("bare"), passed_brake=True)) == "evict"


@pytest.mark.parametrize(
    ("witness", "seconds", "expected"),
    [(RUNNING, 9, Cause.WITNESS), (RUNNING, 10, None), (KILLED, 1, None), (exited(report()), 1, None)],
)
def test_a_due_pod_waits_up_to_ten_seconds_for_its_witnesss_report(witness, seconds, expected):
    scene = {"me": witnessed(witness), "marks": marks(ended(NOON)), "policy": Policy(linger=timedelta())}
    assert outcome(step(replica(), now=at(seconds=seconds), **scene)) == (expected or "evict")
