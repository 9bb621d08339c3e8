"""One pass over one pod."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.policy.rules import Policy


@dataclass(frozen=True)
class ReconcileContext:
    """`marks` is what the pod should have before anything is decided: sessions closed, and taints dated."""

    key: Hashable
    pod: Pod
    marks: Marks
    policy: Policy
    store: Callable[[Marks], Awaitable[None]]  # fails with 409 if anybody else has changed the pod
