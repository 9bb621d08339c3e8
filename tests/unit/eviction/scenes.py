"""A pod among its siblings, and what the evicter decides about it."""

from dataclasses import replace
from datetime import timedelta

from podshed.eviction import facts as ask
from podshed.eviction.decision import decide
from podshed.eviction.facts import Facts
from podshed.eviction.siblings import siblings_of
from podshed.eviction.steps import Ask, Claim, Wait
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Metadata, Owner
from podshed.marks.pod import Marks
from podshed.marks.records import State, Surge
from podshed.policy.rules import Policy
from tests.unit.pods import NOON, UID, at, patched, pod

DEPLOYMENT = Workload(
    "replicated",
    Owner("apps/v1", "ReplicaSet", "web-abc", "web-abc", True),
    Owner("apps/v1", "Deployment", "web", "d", True),
    template=Metadata(),
    desired=1,
    desired_of_owner=1,
    surge_patience=timedelta(minutes=10),
)
TAINTED = Marks(State(UID, taint_seen=at(hours=-1)), {}, taint="evict")
SURGING = TAINTED.with_state(surge=Surge("abc", DEPLOYMENT.top, at(minutes=-1)))


def replica(uid="other", *, ready=True, since=3600, was_ready=False, owner="web-abc", node="n", **metadata):
    """It has been as ready as it is for `since` seconds."""
    changed = at(seconds=-since)
    started = changed - timedelta(minutes=1) if ready or was_ready else changed
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner}
    status = {
        "phase": "Running",
        "startTime": started,
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": changed}],
        "containerStatuses": [{"name": "main", "state": {"running": {"startedAt": started}}}],
    }
    return pod(
        {"nodeName": node},
        status if node else {"phase": "Pending"},
        name=uid,
        uid=uid,
        labels={"pod-template-hash": owner.rpartition("-")[2]} if owner else {},
        ownerReferences=[reference | {"controller": True}] if owner else [],
        creationTimestamp=started,
        **metadata,
    )


def with_marks(each, marks):
    marks = marks.with_state(pod_uid=each.metadata.uid)
    return type(each)(patched(each.metadata, marks), each.spec, each.status)


def scaled(replicas, workload=DEPLOYMENT):
    return replace(workload, desired=replicas, desired_of_owner=replicas)


def step(*others, me=None, marks=TAINTED, workload=None, now=NOON, policy=None, answers=(), lost=(), **facts):
    """The first step that isn't a question. Unless `answers` says otherwise, nothing is in the way."""
    me = me or replica(UID, owner=None if marks.state.surge else "web-abc")
    workload = workload or scaled(len(others) + (not marks.state.surge))
    known = {
        ask.WORKLOAD: workload,
        ask.CURRENT_WORKLOAD: workload,
        ask.SIBLINGS: replace(siblings_of(me, workload, [me, *others]), lost_nodes=lost),
        ask.CAN_RUN_TWICE: True,
        ask.DEFERRED: frozenset(),
        **dict.fromkeys((ask.FIRST_SINCE, ask.EVICTION_SLOT, ask.SURGE_SLOT), now),
        **dict(answers),
    }
    facts = Facts(me, marks, **facts)
    if facts.failure:  # a failure ends the questions
        facts = replace(facts, answers={ask.DRY_RUN: None, ask.AWAITED_SLOT: None, **known})
    while isinstance(found := decide(facts, policy or Policy(), now), Ask):
        facts = facts.knowing(found.question, known.get(found.question))
    return found


def outcome(found):
    """In a word: "evict", the step's name, or the cause of a plain wait."""
    if type(found) is Wait:
        return found.blocked and found.blocked.cause
    return "evict" if isinstance(found, Claim) else type(found).__name__
