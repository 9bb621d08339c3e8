"""Judging a pod's status: did a keystone exit, or was it only stopped along with everything else?"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from podshed.keystone.labels import Keystone, read_keystones, read_worker
from podshed.keystone.restarts import was_asked_for
from podshed.kube.objects import ContainerStatus, Pod, Terminated
from podshed.marks.pod import Marks
from podshed.marks.records import KeystoneExit

# The runtime or the kubelet lost or removed the container, as in a reboot, and made up the exit code.
_LOST = ("Unknown", "ContainerStatusUnknown", "RestartingAllContainers")
_OOM = "OOMKilled"
_STOPPED_FROM_OUTSIDE = (137, 143, 255)
_AT_ONCE = timedelta(seconds=1)  # the status has whole seconds


def with_exit(pod: Pod, marks: Marks) -> Marks:
    """The marks with a keystone's exit as a taint. Once recorded, an exit outlasts the container's status."""
    if marks.quarantined:
        return marks
    taint = "now" if marks.taint == "now" else "evict"
    if marks.state.keystone:
        return replace(marks, taint=taint, reason=marks.reason or describe(marks.state.keystone))
    found = first_exit(pod, after=marks.state.cleared)
    if found is None:
        return marks
    reason = describe(found) + (" (out of memory)" if _was_oom_killed(pod, found) else "")
    if marks.taint and marks.reason:
        reason = f"{reason}; already tainted: {marks.reason}"
    return replace(marks.with_state(keystone=found), taint=taint, reason=reason)


def describe(found: KeystoneExit) -> str:
    return f"keystone container {found.container} exited with code {found.exit_code}"


def belongs_to_job(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return owner is not None and owner.kind == "Job" and owner.api_version.startswith("batch/")


def first_exit(pod: Pod, after: datetime | None = None) -> KeystoneExit | None:
    """The earliest exit in the pod's status that should end it."""
    if _is_ending_anyway(pod):
        return None
    keystones = read_keystones(pod.metadata, pod.spec)
    statuses = {status.name: status for status in _statuses(pod)}
    exits = [
        KeystoneExit(keystone.name, ended.exit_code, ended.finished_at)
        for keystone in keystones
        if keystone.name in statuses
        for ended in _endings(statuses[keystone.name])
        if ended.finished_at is not None
        and (after is None or ended.finished_at > after)
        and keystone.counts(ended.exit_code, pod.spec.restart_policy)
        and not was_asked_for(pod, keystone.container, ended, ended.finished_at)
        and not _went_with_its_sandbox(pod, ended, ended.finished_at)
        and not _work_was_over(pod, keystones, ended.finished_at)
    ]
    return min(exits, key=lambda found: found.finished, default=None)


def _is_ending_anyway(pod: Pod) -> bool:
    """A deletion, a deadline, node pressure and a node's shutdown all stop containers."""
    disruption = pod.condition("DisruptionTarget")
    by_kubelet = disruption and disruption.status == "True" and disruption.reason == "TerminationByKubelet"
    return bool(pod.metadata.deletion_timestamp or pod.finished or by_kubelet)


def _went_with_its_sandbox(pod: Pod, ended: Terminated, finished: datetime) -> bool:
    """When a sandbox or a node restarts, the containers' statuses look just like exits.

    What differs is the sandbox's condition: it turns false, and true again after the containers have
    stopped. But a pod's first sandbox is also reported late, possibly after a real exit.
    """
    if ended.reason == _OOM or ended.reason in _LOST:
        return ended.reason != _OOM
    sandbox = pod.condition("PodReadyToStartContainers")
    if sandbox is None or sandbox.last_transition_time is None:
        return _all_ended_at(pod, finished)
    if sandbox.status != "True":
        return True
    if finished > sandbox.last_transition_time:
        return False
    in_first_sandbox = (
        pod.spec.restart_policy == "Never"  # such a pod fails instead of getting a second
        or _first_container_started_once(pod)
        or _another_has_run_throughout(pod, finished, sandbox.last_transition_time)
        or _gave_up_at_once(ended, finished)
    )
    # If this is wrong, the kubelet starts the keystone again, and its next exit is beyond doubt.
    return not in_first_sandbox


def _first_container_started_once(pod: Pod) -> bool:
    """The kubelet starts it again, or says why it can't, before it reports a new sandbox."""
    first = [container.name for container in (*pod.spec.init_containers, *pod.spec.containers)][:1]
    return any(
        status.name in first and status.restart_count == 0 and status.state.waiting is None
        for status in _statuses(pod)
    )


def _another_has_run_throughout(pod: Pod, finished: datetime, sandbox_reported: datetime) -> bool:
    """No container survives its sandbox."""
    for status in _statuses(pod):
        started = status.state.running and status.state.running.started_at
        if started and (started < finished or (status.restart_count == 0 and started <= sandbox_reported)):
            return True
    return False


def _gave_up_at_once(ended: Terminated, finished: datetime) -> bool:
    brief = ended.started_at is not None and finished - ended.started_at <= _AT_ONCE
    return brief and ended.exit_code not in _STOPPED_FROM_OUTSIDE


def _all_ended_at(pod: Pod, finished: datetime) -> bool:
    """The only sign of a new sandbox from a kubelet that doesn't report the condition."""
    statuses = pod.status.container_statuses
    return len(statuses) > 1 and all(
        any(ended.finished_at == finished for ended in _endings(status)) for status in statuses
    )


def _work_was_over(pod: Pod, keystones: list[Keystone], moment: datetime) -> bool:
    """Sidecars are stopped when a pod has run to completion, and that must not spoil its result."""
    if pod.spec.restart_policy == "Always":
        return False
    everything = {container.name for container in pod.spec.containers}
    worker = read_worker(pod.metadata, pod.spec)
    work = {worker} if worker else everything - {keystone.name for keystone in keystones} or everything
    over = {
        status.name
        for status in pod.status.container_statuses
        if (ended := status.state.terminated)
        and ended.finished_at is not None
        and ended.finished_at <= moment
        and (ended.exit_code == 0 or pod.spec.restart_policy == "Never")
    }
    return work <= over


def _was_oom_killed(pod: Pod, found: KeystoneExit) -> bool:
    return any(
        ended.reason == _OOM and ended.finished_at == found.finished
        for status in _statuses(pod)
        if status.name == found.container
        for ended in _endings(status)
    )


def _statuses(pod: Pod) -> tuple[ContainerStatus, ...]:
    return pod.status.init_container_statuses + pod.status.container_statuses


def _endings(status: ContainerStatus) -> Iterator[Terminated]:
    """An exit moves to `lastState` as soon as the kubelet has restarted the container."""
    return filter(None, (status.last_state.terminated, status.state.terminated))
