"""One pass over one pod."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime

from podshed.eviction.schedule import Due
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.policy.rules import Policy


@dataclass
class ReconcileContext:
    """`marks` is what the pod should have; steps change it, and it is stored at the end of the pass."""

    key: Hashable
    pod: Pod
    marks: Marks
    policy: Policy
    now: datetime
    store: Callable[[Marks], Awaitable[None]]  # fails with 409 if anybody else has changed the pod
    workload: Workload = field(default=Workload("bare"))
    due: Due | None = None
