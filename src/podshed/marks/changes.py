"""What a pod's witnesses have found, and what isn't known. It is public, in `status` and PodRecords."""

from datetime import timedelta

import msgspec

from podshed.inputs.times import format_time
from podshed.kube.objects import Pod
from podshed.marks.findings import Walk
from podshed.marks.pod import Marks
from podshed.marks.witness import Witness, is_watched, last_witness, why_unwatched, witnesses_of

_WALKS: dict[Walk, str] = {
    "whole": "",
    "gaps": "some folders could not be read",
    "cut": "the container has more files than a witness looks at",
    "none": "the witness could not open the container's files",
}


class Changes(msgspec.Struct, rename="camel", frozen=True):
    """A list is None if nobody could look. Unless `not_known` is None too, it may be incomplete."""

    container: str
    not_known: str | None = None
    as_of: str | None = None
    files: tuple[str, ...] | None = None
    more_files: int = 0
    processes: tuple[str, ...] | None = None
    more_processes: int = 0


def report_changes(pod: Pod, marks: Marks) -> tuple[Changes, ...]:
    entered = {each.container for each in marks.sessions.values()}
    if marks.state.summary:
        entered.update(each.container for each in witnesses_of(pod))
    return tuple(_changes_in(pod, marks, container) for container in sorted(entered - {""}))


def _changes_in(pod: Pod, marks: Marks, container: str) -> Changes:
    witnesses = witnesses_of(pod, container)
    reporter = next((each for each in reversed(witnesses) if each.findings), None)
    findings = reporter and reporter.findings
    if not (reporter and reporter.finished and findings):
        return Changes(container, _why_no_report(pod, marks, container))
    doubts = [_WALKS[findings.walk]]
    if _has_slow_clock(reporter):
        doubts.append("the node's clock is behind, so the first changes may be missing")
    own = (each for each in marks.sessions.values() if each.container == container)
    if reporter is not witnesses[-1] or any(each.open or reporter.came_before(each.started) for each in own):
        doubts.append(f"it has been in use since, and {_why_no_report(pod, marks, container)}")
    return Changes(
        container,
        "; ".join(filter(None, doubts)) or None,
        format_time(reporter.finished),
        None if findings.walk == "none" else findings.files,
        findings.more_files,
        findings.processes,
        findings.more_processes,
    )


def _why_no_report(pod: Pod, marks: Marks, container: str) -> str:
    if is_watched(pod, container):
        return "the witness reports once the last process that came by exec has gone"
    last = last_witness(pod, container)
    if last and last.verdict.clear_for is not None and not last.findings:
        return "the witness did not finish its look at the files"
    unmeant = "no witness has watched it. One comes for an exec, if witness.enabled is set"
    return why_unwatched(pod, marks, container) or unmeant


def _has_slow_clock(witness: Witness) -> bool:
    started = witness.state.terminated.started_at if witness.state.terminated else None
    return started is not None and started + timedelta(seconds=1) < witness.added
