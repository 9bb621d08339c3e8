"""Which entered container needs a witness now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.marks.witness import Witness, last_witness, obstacle, running_id, witnesses_of
from podshed.policy.rules import Policy
from podshed.sessions.ends.evidence import Open, open_sessions

# An audit feed can end a session before any witness has come. Switching them on must not reach older ones.
_RECENT = timedelta(minutes=1)
_PROMPT_WITNESSES = 4
_FIRST_STAY, _LONGEST_WAIT = timedelta(minutes=1), timedelta(days=1)


@dataclass(frozen=True)
class Need:
    container: str
    wait: timedelta  # until its sessions have surely reached the node
    since: datetime
    admitted: datetime | None = None  # if it need not wait once it has seen this one session's process


def needs(
    pod: Pod, marks: Marks, policy: Policy, settled_at: Mapping[Open, datetime], now: datetime
) -> Iterator[Need]:
    still_open = list(open_sessions(marks))
    recent = [Open.of(each) for each in marks.sessions.values() if each.ended and now - each.ended < _RECENT]
    execs = [each for each in still_open + recent if each.kind == "exec" and policy.terms(each.rule).witness]
    for container in sorted({each.container for each in execs if each.container}):
        own = [each for each in execs if each.container == container]
        opened = [each for each in own if each in still_open]
        last = last_witness(pod, container)
        if obstacle(pod, container) or (last and not _is_spent(last, pod, own, bool(opened))):
            continue
        waits = [settled_at.get(each, now) - now for each in opened]
        stay = _stay(len(witnesses_of(pod)), min(policy.terms(each.rule).linger for each in own))
        wait = min(max([*waits, stay]), _LONGEST_WAIT)
        is_alone = len(own) == 1 and not stay and not marks.unended
        yield Need(container, wait, _first_entry(marks, container), own[0].started if is_alone else None)


def _is_spent(last: Witness, pod: Pod, sessions: list[Open], is_open: bool) -> bool:
    """One that was killed is not replaced for the same sessions: it would most likely be killed again."""
    if last.finished is None:
        return False
    if last.verdict.user or any(last.came_before(each.started) for each in sessions):
        return True
    return is_open and (not last.failure or last.container_id != running_id(pod, last.container))


def _stay(so_far: int, linger: timedelta) -> timedelta:
    """In a pod that is entered again and again, witnesses stay ever longer, so that they last.

    An end is dated back, so a stay within the linger delays no eviction.
    """
    if so_far < _PROMPT_WITNESSES:
        return timedelta()
    return min(_FIRST_STAY * (1 << so_far - _PROMPT_WITNESSES), linger)


def _first_entry(marks: Marks, container: str) -> datetime:
    """Each report covers all the visits so far."""
    starts = [each.started for each in marks.sessions.values() if each.container == container]
    return min(starts + ([marks.state.summary.first_started] if marks.state.summary else []))
