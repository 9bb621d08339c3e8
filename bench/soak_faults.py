"""What the soak counts as a fault."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tests.cluster.harness import labels, name_of

Object = dict[str, Any]


@dataclass
class Visit:
    user: str
    pod: Object
    opened: datetime
    closed: datetime
    was_cut: bool
    was_rolled_over: bool


def cut(visits: list[Visit], evicted: dict[str, datetime]) -> list[str]:
    """A rollout cuts shells with or without podshed, so those count only if the pod was evicted too."""

    def is_ours(visit: Visit) -> bool:
        at = evicted.get(name_of(visit.pod))
        return bool(at and visit.opened < at < visit.closed) or (visit.was_cut and not visit.was_rolled_over)

    return [visit.user for visit in visits if is_ours(visit)]


def unrecorded(visits: list[Visit], records: list[Object]) -> list[str]:
    specs = [record["spec"] for record in records]
    known = {(spec["pod"]["uid"], each["user"]) for spec in specs for each in spec.get("sessions", ())}
    return [each.user for each in visits if (each.pod["metadata"]["uid"], each.user) not in known]


def strays(pods: list[Object], replicas: int) -> list[str]:
    """A workload's pods that are still marked, have no owner, or are one too many."""
    clean = [p for p in pods if p["metadata"].get("ownerReferences") and "podshed" not in str(labels(p))]
    return [name_of(pod) for pod in pods if pod not in clean[:replicas]]
