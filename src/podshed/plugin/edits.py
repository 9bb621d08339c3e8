"""What each command does to one pod's marks, and how it says so."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, NamedTuple

from podshed.errors import PodshedError
from podshed.inputs.times import format_duration, format_time
from podshed.kube.client import Client
from podshed.kube.objects import Metadata, Pod
from podshed.kube.resources import PODS
from podshed.marks import keys
from podshed.marks.pod import Hold, Marks, cleared, marks_patch, read_marks
from podshed.marks.records import bounded
from podshed.plugin.flags import REASON_LENGTH
from podshed.sessions.ends.evidence import open_sessions

_HOLD_KEYS = (keys.HOLD_UNTIL, keys.HOLD_BY, keys.HOLD_REASON)
_REASONS_LENGTH = 4 * REASON_LENGTH


class Busy(PodshedError):
    """The pod should be free for this edit in a moment."""


class Plan(NamedTuple):
    message: str  # follows "pod/NAME"
    patch: dict[str, Any] | None = None


class Edit(ABC):
    is_signed: ClassVar[bool] = False  # whether `plan` needs the user's name
    advice: ClassVar[str] = ""  # follows the API server's refusal

    @abstractmethod
    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        """Raises PodshedError if the edit can't be made."""

    async def prepared_for(self, pod: Pod, client: Client) -> "Edit":
        """For an edit that depends on more than its pod."""
        return self

    def concerns(self, pod: Pod) -> bool:
        """Whether a pod that was matched, rather than named, is worth a line."""
        return not pod.metadata.deletion_timestamp


@dataclass(frozen=True)
class Taint(Edit):
    reason: str
    mark_only: bool = False

    def concerns(self, pod: Pod) -> bool:
        return super().concerns(pod) and not pod.finished

    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        marks = read_marks(pod.metadata)
        if self.mark_only and marks.taint == "evict":
            return Plan("is tainted for eviction already, and stays so")
        reason = _joined(marks.reason, self.reason) if marks.taint else self.reason
        wanted = replace(marks, taint="mark" if self.mark_only else "evict", reason=reason)
        patch = _patch_of(pod.metadata, wanted, keys.TAINT_LABEL, keys.REASON)
        verb = "marked" if self.mark_only else "tainted"
        remarks = {
            "it has a hold": not self.mark_only and _is_held(marks, now),
            "its reasons leave no room for this one": self.reason not in reason,
        }
        but = " and ".join(remark for remark, applies in remarks.items() if applies)
        return Plan((verb if patch else f"is {verb} already") + (f", but {but}" if but else ""), patch)


@dataclass(frozen=True)
class PlaceHold(Edit):
    span: timedelta
    reason: str

    is_signed = True

    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        marks = read_marks(pod.metadata)
        _refuse_if_going(pod, marks, now)
        hold = Hold((now + self.span).replace(microsecond=0), user, self.reason)
        message = f"held for {format_duration(self.span)}, until {format_time(hold.until)} (within maxHold)"
        if marks.hold and marks.hold.by != user and _is_held(marks, now):
            if marks.hold.until > hold.until:
                return Plan(f"is held for longer already, by {marks.hold.by}")
            message += f", in place of the hold by {marks.hold.by}"
        return Plan(message, _patch_of(pod.metadata, replace(marks, hold=hold), *_HOLD_KEYS))


class Release(Edit):
    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        patch = _removal(pod.metadata, _HOLD_KEYS)
        return Plan("released", patch) if patch else Plan("has no hold")


class Done(Edit):
    is_signed = True

    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        marks = read_marks(pod.metadata)
        users = {session.user for session in open_sessions(marks)}
        if bounded(user) not in users:
            return Plan(f"has no open session of {user}")
        if marks.done_by not in ("", user):
            raise Busy(
                f"the evicter has yet to act on the same request by {marks.done_by}. "
                "Check it with `kubectl podshed doctor`."
            )
        others = ", ".join(sorted(other or "others" for other in users - {bounded(user)}))
        message = f"is done with, for {user}" + (f"; still in it: {others}" if others else "")
        return Plan(message, _patch_of(pod.metadata, replace(marks, done_by=user), keys.DONE_BY))


@dataclass(frozen=True)
class Clear(Edit):
    reason: str = ""
    sibling_in_use: str = ""  # its ReplicaSet might remove that pod, if it got this one back

    advice = (
        "Clearing takes the right to patch the pod, and the verb clear on marks.podshed.dev. "
        "Ask for the ClusterRole podshed-admin."
    )

    def concerns(self, pod: Pod) -> bool:
        return super().concerns(pod) and _has_marks(pod.metadata)

    async def prepared_for(self, pod: Pod, client: Client) -> Edit:
        if (surge := read_marks(pod.metadata).state.surge) is None:
            return self
        selector, now = f"{keys.TEMPLATE_HASH_LABEL}={surge.template_hash}", datetime.now(UTC)
        for sibling in await client.list(PODS, pod.metadata.namespace, into=Pod, labels=selector):
            marks = read_marks(sibling.metadata)
            if (marks.active or _is_held(marks, now)) and not sibling.metadata.deletion_timestamp:
                return replace(self, sibling_in_use=sibling.metadata.name)
        return self

    def plan(self, pod: Pod, user: str, now: datetime) -> Plan:
        metadata = pod.metadata
        if not _has_marks(metadata):
            return Plan("has no marks")
        marks, wanted, message = read_marks(metadata), cleared(metadata, now, self.reason), "cleared"
        _refuse_if_going(pod, marks, now)
        if self.sibling_in_use:
            wanted = wanted.with_state(surge=marks.state.surge, origin=marks.state.origin)
            message += (
                ". The evicter gives it back to its ReplicaSet once that is safe for "
                f"pod {self.sibling_in_use}, which is in use or held"
            )
        patch = marks_patch(metadata, wanted)
        # Half a hold, or one with an unreadable time, is no part of the marks that were read.
        if leftovers := _removal(metadata, (*_HOLD_KEYS, keys.REASON)):
            patch = patch or leftovers
            patch["metadata"].setdefault("annotations", {}).update(leftovers["metadata"]["annotations"])
        return Plan(message, patch)


def _is_held(marks: Marks, now: datetime) -> bool:
    return marks.hold is not None and marks.hold.until > now


def _has_marks(metadata: Metadata) -> bool:
    notes = (*_HOLD_KEYS, keys.REASON, keys.DONE_BY, keys.EVICT_AT, keys.BLOCKED)
    return any(
        key in metadata.labels for key in (keys.SESSION_LABEL, keys.TAINT_LABEL, keys.SURGE_LABEL)
    ) or any(key in notes or key.startswith(keys.SESSION_PREFIX) for key in metadata.annotations)


def _refuse_if_going(pod: Pod, marks: Marks, now: datetime) -> None:
    if pod.metadata.deletion_timestamp:
        raise PodshedError("too late, it is shutting down")
    # The evicter doesn't look at a claimed pod again, so success now would be a false promise.
    if marks.claimed(now):
        raise Busy("too late, it is being evicted")


def _joined(earlier: str, reason: str) -> str:
    """A second finding is added while there is room. The admission policy lets none be erased."""
    if f"; {reason}; " in f"; {earlier}; ":
        return earlier
    both = f"{earlier}; {reason}" if earlier else reason
    return both if len(both) <= _REASONS_LENGTH else earlier


def _patch_of(metadata: Metadata, wanted: Marks, *own_keys: str) -> dict[str, Any] | None:
    """`marks_patch` also tidies podshed's own keys, which the admission policies refuse to a person."""
    whole = (marks_patch(metadata, wanted) or {}).get("metadata", {})
    sections = {
        section: changes
        for section in ("labels", "annotations")
        if (changes := {key: value for key, value in whole.get(section, {}).items() if key in own_keys})
    }
    return {"metadata": {"resourceVersion": metadata.resource_version, **sections}} if sections else None


def _removal(metadata: Metadata, annotations: tuple[str, ...]) -> dict[str, Any] | None:
    present = {key: None for key in annotations if key in metadata.annotations}
    if not present:
        return None
    return {"metadata": {"resourceVersion": metadata.resource_version, "annotations": present}}
