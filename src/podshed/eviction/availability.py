"""Whether a workload can spare a pod right now.

This counts the workload's pods rather than trust its status, which still shows a pod as ready just after it
was evicted. It therefore needs no memory of earlier evictions, and a new leader gets the same answer.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from podshed.eviction.workloads import Workload
from podshed.kube.objects import Pod
from podshed.marks import keys
from podshed.marks.pod import read_marks

# A new pod gets traffic only once every node's proxy has heard of it.
_PROPAGATION = timedelta(seconds=2)
# Younger siblings are taken to be starting, older ones to be stuck.
_STARTING = timedelta(seconds=30)


@dataclass(frozen=True)
class Siblings:
    """The workload's other pods."""

    pods: Sequence[Pod]
    counts_the_pod: bool  # False once its controller has let go of it, and so wants a whole set of others
    another_surges: bool = False


def siblings_of(pod: Pod, workload: Workload, listed: Sequence[Pod]) -> Siblings:
    members = [found for found in listed if _belongs(found, workload) and not found.finished]
    others = [found for found in members if found.metadata.uid != pod.metadata.uid]
    surging = (
        found.metadata.uid != pod.metadata.uid
        and not found.metadata.deletion_timestamp
        and (surge := read_marks(found.metadata).state.surge) is not None
        and surge.deployment == workload.top
        for found in listed
    )
    return Siblings(others, len(others) < len(members), any(surging))


def _belongs(pod: Pod, workload: Workload) -> bool:
    """Selectors can overlap, as a canary's does."""
    controller, top = pod.metadata.controller, workload.top
    if controller is None or top is None:
        return False
    if top.kind != "Deployment":
        return controller.uid == top.uid
    template_hash = pod.metadata.labels.get(keys.TEMPLATE_HASH_LABEL)
    return template_hash is not None and (
        controller == workload.owner or controller.name == f"{top.name}-{template_hash}"
    )


def _available(pod: Pod, for_at_least: timedelta, now: datetime) -> bool:
    condition = pod.condition("Ready")
    if pod.metadata.deletion_timestamp or condition is None or condition.status != "True":
        return False
    return not for_at_least or (condition.last_transition_time or now) + for_at_least <= now


def next_step(
    workload: Workload, siblings: Siblings, now: datetime, lost_nodes: Collection[str] = ()
) -> Literal["evict", "surge", "wait"]:
    """For a ready pod. A DaemonSet's pods on `lost_nodes` will never be ready, so nothing waits for them."""
    ready = sum(_available(each, workload.min_ready, now) for each in siblings.pods)
    excused = len({each.spec.node_name for each in siblings.pods}.intersection(lost_nodes))
    needed = workload.desired - siblings.counts_the_pod - excused
    if siblings.another_surges:
        return "wait"
    if ready == 0 and siblings.counts_the_pod and workload.desired and workload.surge_patience:
        return "surge" if needed == 0 or _are_stuck(siblings.pods, needed, now) else "wait"
    return "evict" if ready >= needed else "wait"


def _are_stuck(pods: Sequence[Pod], needed: int, now: datetime) -> bool:
    staying = [each for each in pods if not each.metadata.deletion_timestamp]
    return len(staying) >= needed and all(
        not each.ready and (each.metadata.creation_timestamp or now) + _STARTING <= now for each in staying
    )


def replacement_serves(workload: Workload, siblings: Siblings, now: datetime) -> bool:
    """For a pod in a surge, which was its workload's only ready one."""
    wait = max(workload.min_ready, _PROPAGATION)
    return workload.desired == 0 or any(_available(each, wait, now) for each in siblings.pods)
