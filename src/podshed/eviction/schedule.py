"""Whether a pod's marks ask for its eviction, when, and on which terms."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from podshed.kube.objects import Metadata
from podshed.marks.argocd import is_terminal
from podshed.marks.pod import Marks
from podshed.policy.match import Request
from podshed.policy.rules import Keep, Policy, Terms

_NAMES_SHOWN = 3
_REASON_LENGTH = 500
# Argo CD's terminal tries several shells in a row, so the end of one try is not the end of the visit.
_BETWEEN_SHELLS = timedelta(seconds=10)


@dataclass(frozen=True)
class Due:
    at: datetime
    source: Literal["session", "taint", "keystone"]
    reason: str
    keep: frozenset[Keep]
    max_hold: timedelta
    force_after: timedelta | None
    dry_run: bool


def notice(metadata: Metadata, marks: Marks, now: datetime) -> Marks:
    """Date what people have written by podshed's clock, since their own dates could be anything."""
    state = marks.state
    hold_seen = state.hold_seen or (now if marks.hold else None)
    return marks.with_origin(metadata).with_state(
        taint_seen=(state.taint_seen or now) if marks.taint == "evict" else None,
        hold_seen=hold_seen if marks.marked else None,
        claimed_until=state.claimed_until if marks.claimed(now) else None,
    )


def due_of(metadata: Metadata, marks: Marks, policy: Policy) -> Due | None:
    """None while a session is open, and for a pod that is only marked. Expects marks that were noticed."""
    tainted = marks.state.taint_seen
    pod_terms = policy.terms(policy.rule_for(Request(metadata.namespace, metadata.labels)))
    reason = marks.reason[:_REASON_LENGTH]
    if tainted and marks.state.keystone:
        force_after = pod_terms.keystone_force_after
        return Due(
            tainted, "keystone", reason, frozenset(), pod_terms.max_hold, force_after, pod_terms.dry_run
        )
    if marks.active:
        return None
    by_sessions = [policy.terms(rule) for rule in _evicting_rules(marks)]
    last_end = _last_end(marks)
    times = [last_end + terms.linger for terms in by_sessions if last_end]
    reasons = [f"entered by {_who(marks)}"] if by_sessions else []
    if tainted:
        times.append(max(tainted, last_end or tainted) + pod_terms.linger)
        reasons.insert(0, f"tainted: {reason}" if reason else "tainted, with no reason given")
    if not times:
        return None
    times += (
        each.ended + _BETWEEN_SHELLS for each in marks.sessions.values() if each.ended and is_terminal(each)
    )
    return _combine(
        [*by_sessions, pod_terms] if tainted else by_sessions,
        max(times),
        "session" if by_sessions else "taint",
        "; ".join(reasons),
    )


def _combine(causes: list[Terms], at: datetime, source: Literal["session", "taint"], reason: str) -> Due:
    """Everybody gets the linger that they were promised. In all else, the cause that evicts wins."""
    limits = [terms.force_after for terms in causes if terms.force_after is not None]
    return Due(
        at=at,
        source=source,
        reason=reason,
        keep=frozenset.intersection(*(terms.keep for terms in causes)),
        max_hold=min(terms.max_hold for terms in causes),
        force_after=min(limits, default=None),
        dry_run=all(terms.dry_run for terms in causes),
    )


def _evicting_rules(marks: Marks) -> set[str]:
    rules = {session.rule for session in marks.sessions.values() if session.action == "evict"}
    return rules.union(marks.state.summary.evicting_rules if marks.state.summary else ())


def _last_end(marks: Marks) -> datetime | None:
    ends = [session.ended for session in marks.sessions.values()]
    ends.append(marks.state.summary.last_ended if marks.state.summary else None)
    return max(filter(None, ends), default=None)


def _who(marks: Marks) -> str:
    people = set(marks.state.summary.users if marks.state.summary else ())
    for session in marks.sessions.values():
        behalf = f" for {' or '.join(session.on_behalf_of)}" if session.on_behalf_of else ""
        people.add(session.who + behalf)
    shown = ", ".join(sorted(people)[:_NAMES_SHOWN])[:_REASON_LENGTH]
    return shown if len(people) <= _NAMES_SHOWN else f"{shown} and others"
