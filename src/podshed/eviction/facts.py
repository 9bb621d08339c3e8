"""What the decision knows. A fact that costs a request is fetched only when the decision asks for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

from podshed.eviction.causes import Blocked
from podshed.eviction.siblings import Siblings
from podshed.eviction.workloads import Workload
from podshed.kube.objects import Pod
from podshed.marks.pod import Marks

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Question(Generic[T]):
    about: str  # as the subject of a sentence


class Unanswered(Exception):
    def __init__(self, question: Question[Any]) -> None:
        self.question = question


WORKLOAD = Question[Workload]("reading its workload")  # may be half a minute old
CURRENT_WORKLOAD = Question[Workload]("reading its workload")
SIBLINGS = Question[Siblings]("listing its workload's pods")
CAN_RUN_TWICE = Question[bool]("reading its volume claims")
HASH_SELECTING_SERVICE = Question[str | None]("listing Services")
DRY_RUN = Question[Blocked | None]("the eviction")  # the refusal, if any
DEFERRED = Question[frozenset[str]]("reading deferred sessions")  # the UIDs of their pods
RECORDED = Question[None]("writing its record")  # answered once that is done, or has taken too long

# Asking one of these joins a line. The answer is None while other pods are ahead.
FIRST_SINCE = Question[datetime | None]("its workload's line")
EVICTION_SLOT = Question[datetime | None]("the line for evictions")
SURGE_SLOT = Question[datetime | None]("the line for surges")
AWAITED_SLOT = Question[Question[datetime | None] | None]("the line that it is in")


@dataclass(frozen=True)
class Failure:
    blocked: Blocked
    after_claim: bool = False  # so a retry costs two writes, and shuts people out for a moment
    may_have_evicted: bool = False


@dataclass(frozen=True)
class Facts:
    """`marks` is what the pod should have, apart from what the decision adds."""

    pod: Pod
    marks: Marks
    pause: Blocked | None = None
    answers: Mapping[Question[Any], Any] = field(default_factory=dict)
    # What has come of this pass's own steps.
    claimed_until: datetime | None = None
    passed_brake: bool = False
    brake: Blocked | None = None
    failure: Failure | None = None

    def __getitem__(self, question: Question[T]) -> T:
        if question not in self.answers:
            raise Unanswered(question)
        answer: T = self.answers[question]
        return answer

    def knowing(self, question: Question[T], answer: T) -> "Facts":
        return replace(self, answers={**self.answers, question: answer})

    @property
    def workload(self) -> Workload:
        """The newest that is known. A pod in a surge has no owner, so there an old answer won't do."""
        is_current = CURRENT_WORKLOAD in self.answers or self.marks.state.surge
        return self[CURRENT_WORKLOAD if is_current else WORKLOAD]
