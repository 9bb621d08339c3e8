"""Which sessions have ended, by a witness's verdict.

A witness sees processes, not sessions. It says that every process that came before some moment has gone, so
it speaks only for execs into its container that had reached the node by then: those that had settled, or an
only one whose process it has seen begin.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from podshed.kube.objects import Pod
from podshed.marks.pod import Marks
from podshed.marks.witness import Witness, witnesses_of
from podshed.sessions.ends.evidence import Open, end_where

# A command that is shorter than this can fall between two of the witness's looks.
_UNSEEN = timedelta(seconds=2)
_OLD_NEWS = timedelta(seconds=10)


def end_witnessed(
    marks: Marks, pod: Pod, settled_at: Mapping[Open, datetime], settle: timedelta, now: datetime
) -> Marks:
    for witness in witnesses_of(pod):
        marks = _heed(witness, marks, settled_at, settle, now)
    return marks


def _heed(
    witness: Witness, marks: Marks, settled_at: Mapping[Open, datetime], settle: timedelta, now: datetime
) -> Marks:
    verdict, finished = witness.verdict, witness.finished
    if verdict.clear_for is None or finished is None:
        return marks
    # It started after it was added, and gave its verdict before now. So both of these err on the safe side,
    # whatever the node's clock says.
    clear_until, left = min(witness.added + verdict.clear_for, now), now - verdict.quiet_for
    present = [
        each
        for each in marks.sessions.values()
        if (each.kind, each.container) == ("exec", witness.container) and (each.ended or now) >= witness.added
    ]
    # It can't tell whose process it saw, unless there was just one session.
    was_seen = verdict.sure and len(present) == 1 and not marks.unended
    is_bound = not was_seen or now - finished > _OLD_NEWS

    def ended_at(found: Open, settled: datetime) -> datetime | None:
        if (found.kind, found.container) != ("exec", witness.container) or witness.came_before(found.started):
            return None
        has_arrived = settled <= clear_until or (
            was_seen and verdict.matched and found.started <= witness.added
        )
        return max(left, min(found.started + _UNSEEN, now)) if has_arrived else None

    # On an idle node the kubelet is heard first, but it dates no end before `settle`.
    for key, session in marks.sessions.items():
        if session.ended and session.ended_by == "kubelet":
            at = ended_at(Open.of(session), session.started + settle)
            if at and at < session.ended:
                marks = marks.with_session(key, session.end(at, "witness", is_bound=is_bound))
    return end_where(marks, "witness", lambda found: ended_at(found, settled_at[found]), is_bound=is_bound)
