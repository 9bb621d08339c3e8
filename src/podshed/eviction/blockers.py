"""The reasons to leave a marked pod alone. Each is given in the words that the user sees."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from podshed.eviction.schedule import Due
from podshed.eviction.workloads import Workload
from podshed.inputs.times import format_duration, format_time
from podshed.kube.objects import Pod
from podshed.marks import keys
from podshed.marks.pod import Marks, asks_not_to_be_disrupted
from podshed.policy.pause import Pause

_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
_SYSTEM_PRIORITY = 2_000_000_000
_BORN_WITH = timedelta(seconds=5)
_QUOTE_LENGTH = 300


@dataclass(frozen=True)
class Blocked:
    """`cause` is a metric's label. `words` must not change while nothing does: each change is a write."""

    cause: str
    words: str
    until: datetime | None = None  # when to look again, if no change to the pod will prompt it


def why_kept(pod: Pod, marks: Marks, due: Due, workload: Workload, now: datetime) -> Blocked | None:
    """What keeps a pod whether or not it is due yet."""
    if due.source == "keystone":
        return is_static(pod)
    return (
        is_static(pod)
        or is_system_critical(pod)
        or is_of_a_kept_kind(due, workload)
        or asked_not_to_be_disrupted(pod, marks, due, now)
        or was_born_tainted(pod, marks, due, workload)
    )


def is_static(pod: Pod) -> Blocked | None:
    if _MIRROR_ANNOTATION in pod.metadata.annotations:
        return Blocked("kept", "this is a static pod: evicting its mirror would stop nothing")
    return None


def is_system_critical(pod: Pod) -> Blocked | None:
    if pod.spec.priority >= _SYSTEM_PRIORITY:
        return Blocked("kept", "this pod is system-critical, and those are never evicted")
    return None


def is_of_a_kept_kind(due: Due, workload: Workload) -> Blocked | None:
    if workload.sort not in due.keep:
        return None
    owner = f"{workload.top.kind} {workload.top.name}" if workload.top else ""
    words = {
        "bare": "no controller owns this pod, so nothing would replace it",
        "job": f"evicting this pod would lose the work and the logs of {owner}",
        "stateful": f"this pod belongs to {owner}",
        "custom": f"podshed doesn't know whether {owner} would replace this pod",
    }[workload.sort]
    return Blocked("kept", f"{words} (policy.keep has {workload.sort})")


def asked_not_to_be_disrupted(pod: Pod, marks: Marks, due: Due, now: datetime) -> Blocked | None:
    """An annotation that came after the mark is a hold by another name, and has the same limit."""
    if "do-not-disrupt" not in due.keep or not asks_not_to_be_disrupted(pod.metadata):
        return None
    if marks.state.origin and marks.state.origin.do_not_disrupt:
        return Blocked("kept", f"this pod has {keys.DO_NOT_DISRUPT} (policy.keep has do-not-disrupt)")
    if now < (until := due.at + due.max_hold):
        words = f"{keys.DO_NOT_DISRUPT} was set after the mark, so it holds until {format_time(until)}"
        return Blocked("hold", words, until)
    return None


def was_born_tainted(pod: Pod, marks: Marks, due: Due, workload: Workload) -> Blocked | None:
    """Its replacement would be tainted too, and so on for ever."""
    if due.source != "taint" or workload.top is None:
        return None
    if template := workload.template:
        born = template.labels.get(keys.TAINT_LABEL) == "evict"
        born &= template.annotations.get(keys.REASON, "") == marks.reason
    else:  # an unknown controller's template can't be read
        created, seen = pod.metadata.creation_timestamp, marks.state.taint_seen
        born = created is not None and seen is not None and seen - created < _BORN_WITH
    if not born:
        return None
    return Blocked(
        "template",
        f"the taint comes from the pod template of {workload.top.kind} {workload.top.name}, so a replacement "
        f"would be tainted too. Remove {keys.TAINT_LABEL} from the template.",
    )


def is_held(pod: Pod, marks: Marks, due: Due, workload: Workload, now: datetime) -> Blocked | None:
    hold, seen = marks.hold, marks.state.hold_seen
    if hold is None or seen is None:
        return None
    inherited = workload.template and workload.template.annotations.get(keys.HOLD_UNTIL)
    until = min(hold.until, seen + due.max_hold)
    if until <= now or inherited == pod.metadata.annotations.get(keys.HOLD_UNTIL):
        return None
    capped = f" (cut to policy.maxHold, {format_duration(due.max_hold)})" if until < hold.until else ""
    words = f"held by {hold.by[:_QUOTE_LENGTH] or 'an unnamed person'} until {format_time(until)}{capped}"
    return Blocked("hold", _with_reason(words, hold.reason), until)


def is_paused(pause: Pause | None, now: datetime) -> Blocked | None:
    if pause is None or pause.until <= now:
        return None
    words = f"evictions are paused by {pause.by[:_QUOTE_LENGTH]} until {format_time(pause.until)}"
    return Blocked("pause", _with_reason(words, pause.reason), pause.until)


def is_dry_run(due: Due) -> Blocked | None:
    if due.dry_run:
        return Blocked("dry-run", f"dry run: this pod would be evicted but for policy.dryRun ({due.reason})")
    return None


def _with_reason(words: str, reason: str) -> str:
    return f"{words}: {reason[:_QUOTE_LENGTH]}" if reason else words
