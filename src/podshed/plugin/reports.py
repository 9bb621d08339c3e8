"""What `status` knows about a pod, from the pod alone. These records are public, as `-o json`."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypeAlias

import msgspec

from podshed.eviction.causes import Cause
from podshed.inputs.times import format_time
from podshed.keystone.problems import problems
from podshed.kube.objects import Json, Pod
from podshed.marks.changes import Changes, report_changes
from podshed.marks.keys import EVICTING_TAINTS
from podshed.marks.pod import Marks, read_marks
from podshed.marks.records import Session, Summary
from podshed.marks.witness import is_watched, why_unwatched
from podshed.policy.pause import Pause
from podshed.sessions.ends.evidence import open_sessions

State: TypeAlias = Literal[
    "clean",
    "active",
    "completed",
    "tainted",
    "marked",
    "held",
    "quarantined",
    "replacing",
    "terminating",
    "misconfigured",
    "gone",
]

# The causes that no wait will end.
STAYING = (Cause.BARE.label, Cause.TEMPLATE.label)


class Report(msgspec.Struct, rename="camel", frozen=True):
    """Every key is always there. Times are text, so that they all have one form."""


class PauseReport(Report, frozen=True):
    until: str
    by: str
    reason: str


class SessionReport(Report, frozen=True):
    id: str
    user: str
    user_extra: dict[str, str]
    on_behalf_of: tuple[str, ...]
    application: str | None
    kind: str
    container: str | None
    program: str | None
    action: str
    rule: str | None
    started: str
    ended: str | None
    ended_by: str | None
    end_is_bound: bool


class OlderSessions(Report, frozen=True):
    count: int
    open: int
    first_started: str
    users: tuple[str, ...]
    more_users: bool
    action: str


class Details(Report, frozen=True):
    """What the words need besides. Not public."""

    blocked_by: str
    is_to_go: bool
    hold_limit: datetime | None
    inside: tuple[str, ...]
    sessions_expire: datetime | None
    is_isolated: bool


class PodReport(Report, frozen=True):
    namespace: str
    name: str
    uid: str
    node: str | None
    owner: str | None
    state: State
    users: tuple[str, ...]
    taint: str | None
    reason: str | None
    hold: PauseReport | None
    evict_at: str | None
    blocked: str | None
    dry_run: bool
    waiting_for: str | None
    problem: str | None
    sessions: tuple[SessionReport, ...]
    older_sessions: OlderSessions | None
    changes: tuple[Changes, ...]
    details: Details


def report_pause(pause: Pause | None) -> PauseReport | None:
    return PauseReport(format_time(pause.until), pause.by, pause.reason) if pause else None


def report_pod(pod: Pod, now: datetime) -> PodReport:
    metadata, marks = pod.metadata, read_marks(pod.metadata)
    hold = marks.hold if marks.hold and marks.hold.until > now else None
    owner = marks.state.surge.deployment if marks.state.surge else metadata.controller
    problem = "; ".join(each.message for each in problems(pod, now)) or None
    quarantine = marks.state.quarantine
    ordered = sorted(marks.sessions.items(), key=lambda item: (item[1].started, item[0]))
    return PodReport(
        namespace=metadata.namespace,
        name=metadata.name,
        uid=metadata.uid,
        node=pod.spec.node_name or None,
        owner=f"{owner.kind}/{owner.name}" if owner else (quarantine and quarantine.workload) or None,
        state=_state(pod, marks, now, held=bool(hold), has_problem=bool(problem)),
        users=_users(marks),
        taint=marks.taint,
        reason=(marks.reason or None) if marks.taint is not None else None,
        hold=PauseReport(format_time(hold.until), hold.by, hold.reason) if hold else None,
        evict_at=format_time(marks.evict_at) if marks.evict_at else None,
        blocked=marks.blocked or None,
        dry_run=marks.state.dry_run and marks.state.blocked_by not in STAYING,
        waiting_for=_waiting_for(pod, marks),
        problem=problem,
        sessions=tuple(_report_session(*item) for item in ordered),
        older_sessions=_report_older(marks.state.summary),
        changes=report_changes(pod, marks),
        details=_details(marks),
    )


def _details(marks: Marks) -> Details:
    still_open = [each for each in marks.sessions.values() if each.open]
    expiries = [each.expires for each in still_open if each.expires]
    evicts = marks.evicting_rules(rehearsed=False) or any(each.action == "evict" for each in still_open)
    return Details(
        blocked_by=marks.state.blocked_by,
        is_to_go=marks.taint in EVICTING_TAINTS or bool(evicts),
        hold_limit=marks.state.hold_limit,
        inside=tuple(dict.fromkeys(name for each in still_open for name in each.on_behalf_of or (each.who,))),
        sessions_expire=max(expiries)
        if expiries and len(expiries) == len(still_open) + len(marks.unended)
        else None,
        is_isolated=marks.state.quarantine is not None,
    )


def published(reports: Iterable[PodReport]) -> list[Json]:
    return [
        {key: value for key, value in msgspec.to_builtins(each).items() if key != "details"}
        for each in reports
    ]


def is_listed(report: PodReport) -> bool:
    """A pod may carry a label and still have nothing to tell: a sound keystone, or a copy's marks."""
    is_marked = report.sessions or report.older_sessions or report.taint is not None
    return bool(is_marked or report.problem or report.state == "replacing")


def _state(pod: Pod, marks: Marks, now: datetime, *, held: bool, has_problem: bool) -> State:
    candidates: dict[State, object] = {
        "terminating": pod.metadata.deletion_timestamp,
        "quarantined": marks.quarantined,
        "replacing": marks.claimed(now) or marks.state.surge,
        "held": held and marks.taint != "now",
        "active": marks.active and marks.taint != "now",
        "tainted": marks.taint in EVICTING_TAINTS,
        "completed": marks.session_label,
        "marked": marks.taint is not None,
        "misconfigured": has_problem,
    }
    return next((state for state, applies in candidates.items() if applies), "clean")


def _users(marks: Marks) -> tuple[str, ...]:
    """Those who may still be there come first, then the latest. Argo CD's account yields to the person."""
    sessions = sorted(marks.sessions.values(), key=lambda found: (found.open, found.started), reverse=True)
    recent = [user for session in sessions for user in session.on_behalf_of or (session.user,)]
    return tuple(dict.fromkeys([*recent, *(marks.state.summary.users if marks.state.summary else ())]))


def _waiting_for(pod: Pod, marks: Marks) -> str | None:
    if not marks.active or pod.metadata.deletion_timestamp:
        return None
    streams = [each for each in open_sessions(marks) if each.kind != "debug"]
    if not streams:
        return "its debug container to exit"
    unwatched = [each for each in streams if each.kind != "exec" or not is_watched(pod, each.container or "")]
    if not unwatched:
        return "the session to end, which its witness will see"
    if marks.state.kubelet_error:
        return f"`kubectl podshed done` or maxSession, as the end can't be seen: {marks.state.kubelet_error}"
    causes = (why_unwatched(pod, marks, each.container) for each in unwatched if each.container)
    cause = next((f" ({cause})" for cause in causes if cause and pod.spec.node_name), "")
    # The kubelet counts streams by node, so these two can't be told apart.
    return f"the session to end, or another stream on node {pod.spec.node_name or '(none yet)'}{cause}"


def _report_session(session_id: str, session: Session) -> SessionReport:
    return SessionReport(
        id=session_id,
        user=session.user,
        user_extra=session.user_extra,
        on_behalf_of=session.on_behalf_of,
        application=session.application or None,
        kind=session.kind,
        container=session.container or None,
        program=session.program or None,
        action=session.action,
        rule=session.rule or None,
        started=format_time(session.started),
        ended=format_time(session.ended) if session.ended else None,
        ended_by=session.ended_by,
        end_is_bound=session.ended_at_the_latest,
    )


def _report_older(summary: Summary | None) -> OlderSessions | None:
    if summary is None:
        return None
    still_open = sum(group.count for group in summary.unended)
    started = format_time(summary.first_started)
    action = "evict" if summary.rules_that_say_evict else "mark"
    return OlderSessions(summary.count, still_open, started, summary.users, summary.more_users, action)
