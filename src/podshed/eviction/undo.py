"""Which pod a ReplicaSet removes when one returns from a surge, and how to make that a pod nobody needs.

It removes the unscheduled first, then the pending, then the unready, and among equals the cheapest to delete.
Its choices after that are close to chance.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from podshed.eviction.siblings import Siblings, serves
from podshed.eviction.steps import CLAIM, Offer
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Metadata, Pod
from podshed.marks import keys
from podshed.marks.pod import marks_patch, read_marks

_LOWEST_COST = str(-(2**31))
_PHASES = {"Unknown": 1, "Running": 2}


class Victims(NamedTuple):
    """With neither of these, the pod can return."""

    needed: Pod | None = None  # a pod that might be removed, and must not be
    offer: Offer | None = None  # else the next to be offered


def victims(
    pod: Pod, workload: Workload, siblings: Siblings, is_needed: Callable[[Pod], bool], now: datetime
) -> Victims:
    """Pods that are needed are spared where possible."""
    members = [pod, *(each for each in siblings.staying if each.metadata.controller == workload.owner)]
    surplus = len(members) - workload.desired_of_owner
    if surplus <= 0:
        return Victims()
    members.sort(
        key=lambda each: (_rank(each), not _is_cheap(each), is_needed(each), serves(each, now), each is pod)
    )
    last = _rank(members[surplus - 1])
    tied = [each for each in members[surplus:] if _rank(each) == last and _is_cheap(each)]
    pods = members[:surplus] + tied
    # To the ReplicaSet, a pod in a blip is no better than one that has never been ready.
    keeps_a_useless_one = any(not serves(each, now) for each in (members if tied else members[surplus:]))
    for each in pods:
        if is_needed(each) or (keeps_a_useless_one and serves(each, now)):
            return Victims(needed=each)
    return Victims(
        offer=next((Offer(each, now + CLAIM) for each in pods if not _is_offered(each, now)), None)
    )


def _rank(pod: Pod) -> tuple[bool, int, bool]:
    return bool(pod.spec.node_name), _PHASES.get(pod.status.phase, 0), pod.ready


def _is_cheap(pod: Pod) -> bool:
    return pod.metadata.annotations.get(keys.DELETION_COST) == _LOWEST_COST


def _is_offered(pod: Pod, now: datetime) -> bool:
    return _is_cheap(pod) and read_marks(pod.metadata).claimed(now + CLAIM / 2)


def offer_patch(metadata: Metadata, claimed_until: datetime) -> dict[str, Any]:
    """Fails if somebody has entered or held the pod since it was read."""
    patch = marks_patch(metadata, read_marks(metadata).with_state(claimed_until=claimed_until))
    patch = patch or {"metadata": {"resourceVersion": metadata.resource_version}}
    patch["metadata"].setdefault("annotations", {})[keys.DELETION_COST] = _LOWEST_COST
    return patch
