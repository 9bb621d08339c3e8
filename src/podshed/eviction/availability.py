"""How a pod that serves can go without an outage: at once, after a replacement has started, or not yet."""

from datetime import datetime, timedelta
from typing import Literal, TypeAlias

from podshed.eviction.causes import Blocked, Cause, after_colon
from podshed.eviction.facts import CAN_RUN_TWICE, CURRENT_WORKLOAD, HASH_SELECTING_SERVICE, SIBLINGS, Facts
from podshed.eviction.siblings import has_lasted, serves
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Pod
from podshed.marks.pod import read_marks
from podshed.marks.records import Surge
from podshed.policy.rules import Terms

Way: TypeAlias = Literal["evict", "surge"] | Blocked

# A new pod gets traffic only once every node's proxy has heard of it.
_PROPAGATION = timedelta(seconds=2)
# Younger siblings are taken to be starting.
_STARTING = timedelta(seconds=30)
_DEGRADED = timedelta(minutes=10)


def way_out(facts: Facts, terms: Terms, now: datetime) -> Way:
    workload, siblings = facts[CURRENT_WORKLOAD], facts[SIBLINGS]
    if siblings.another_surges:
        return Cause.TURN(workload=workload.name)
    standing_by = sum(_stands_by(each, now) for each in siblings.staying)
    available = siblings.available(workload.min_ready, now) + min(standing_by, terms.standby_replicas)
    lost = len({each.spec.node_name for each in siblings.pods}.intersection(siblings.lost_nodes))
    needed = workload.desired - siblings.counts_the_pod - lost
    if available < needed:
        return _in_short_workload(facts, needed, now)
    if available or not siblings.counts_the_pod or not workload.desired:
        return "evict"
    return _as_only_pod(facts, terms)


def _as_only_pod(facts: Facts, terms: Terms) -> Way:
    workload = facts.workload
    if workload.never_overlaps or not facts[CAN_RUN_TWICE]:
        return "evict"
    if not workload.surge_patience:
        obstacle = Cause.ONLY_POD(workload=workload.name)
    elif service := facts[HASH_SELECTING_SERVICE]:
        obstacle = Cause.HASH_SELECTOR(service=service)
    else:
        return "surge"
    return "evict" if terms.allow_outage else obstacle


def _in_short_workload(facts: Facts, needed: int, now: datetime) -> Way:
    """Waiting for siblings that are stuck has no end, but a replacement beside the pod costs nothing."""
    workload, siblings = facts.workload, facts[SIBLINGS]
    unready = [each for each in siblings.staying if not each.ready]
    if workload.surge_patience and siblings.counts_the_pod and unready and len(siblings.staying) >= needed:
        patience = _STARTING if len(unready) == len(siblings.staying) else workload.surge_patience
        are_stuck = all(not serves(each, now) and has_lasted(each, patience, now) for each in unready)
        if are_stuck and facts[CAN_RUN_TWICE] and not facts[HASH_SELECTING_SERVICE]:
            return "surge"
    if any(has_lasted(each, _DEGRADED, now) for each in unready) and not workload.failure:
        return Cause.DEGRADED(workload=workload.name, span=_DEGRADED)
    return not_created(workload) or Cause.WORKLOAD(workload=workload.name)


def _stands_by(pod: Pod, now: datetime) -> bool:
    """As far as anybody can tell from outside: it has been running for a while, and isn't ready."""
    states = [status.state.running for status in pod.status.container_statuses]
    runs = bool(states) and all(each and (each.started_at or now) + _STARTING <= now for each in states)
    return runs and not pod.ready and not read_marks(pod.metadata).claimed(now)


def not_created(workload: Workload) -> Blocked | None:
    if not workload.failure:
        return None
    return Cause.NOT_CREATED(workload=workload.name, reason=after_colon(workload.failure))


def replacement_serves(facts: Facts, surge: Surge, now: datetime) -> bool:
    """The workload would be no worse off without the pod than when the surge began."""
    workload = facts.workload
    available = facts[SIBLINGS].available(max(workload.min_ready, _PROPAGATION), now)
    return available >= min(surge.ready_others + 1, workload.desired)
