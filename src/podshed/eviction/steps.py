"""What the decision can ask for. Each step is one request at most."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeAlias

from podshed.eviction.causes import Blocked
from podshed.eviction.facts import Question
from podshed.eviction.schedule import Due
from podshed.kube.objects import Pod
from podshed.marks.pod import Marks

CLAIM = timedelta(seconds=30)


@dataclass(frozen=True)
class Ask:
    question: Question[Any]
    due: Due | None

    @property
    def about(self) -> str:
        return self.question.about


@dataclass(frozen=True)
class Wait:
    """Store these marks, and end the pass. A pod that is kept waits for a change, and has no `until`."""

    marks: Marks
    due: Due | None
    blocked: Blocked | None


@dataclass(frozen=True)
class StartSurge(Wait):
    """The marks take the pod out of its ReplicaSet."""


@dataclass(frozen=True)
class UndoSurge(Wait):
    """The marks give the pod back to its ReplicaSet."""

    why: str


@dataclass(frozen=True)
class Offer:
    """Make this pod the one that its ReplicaSet removes next, and let nobody in until then."""

    about: ClassVar[str] = "marking a surplus pod"
    pod: Pod
    claimed_until: datetime


@dataclass(frozen=True)
class ConsultBrake:
    """Record a keystone's exit, and let the keystones' own rules have their say."""

    about: ClassVar[str] = "failing the pod"
    marks: Marks


@dataclass(frozen=True)
class Claim:
    """This write fails if a session has opened since the pod was read; after it, none can open."""

    marks: Marks
    due: Due


@dataclass(frozen=True)
class Evict:
    about: ClassVar[str] = "the eviction"
    due: Due
    forced: bool


Step: TypeAlias = Ask | Wait | Offer | ConsultBrake | Claim | Evict
