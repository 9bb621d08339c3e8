"""What an action's status should be, given its pod and the time. Nothing here calls the cluster."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from podshed.actions.results import brief, read_result
from podshed.actions.spec import ActionOutline, Phase, Status, StatusCondition
from podshed.kube.objects import ContainerStatus, Pod

# The executor reports its own time-out, with the last value that it saw. This is for when it can't.
GRACE = timedelta(seconds=60)
MAX_OUT_OF_MEMORY = 3
# A first pull can take longer than a short action, and nothing is known to be wrong with such a pod.
STARTING_GRACE = timedelta(minutes=5)

_STARTING = ("", "ContainerCreating", "PodInitializing")


def status_with_pod(action: ActionOutline, pod: Pod, now: datetime) -> Status:
    container = _executor_of(pod)
    status, ended = action.status, container.state.terminated
    if status.counted_from is None:
        status = replace(status, dispatched_at=pod.metadata.creation_timestamp)
    status = replace(status, started_at=status.started_at or _first_start(container))
    action = replace(action, status=status)
    performed = status.performed or container.started

    if ended and ended.exit_code == 0 and (result := read_result(ended.message)):
        status = replace(status, outputs=result.outputs)
        performed = performed or result.performed
        return _moved(status, result.phase, result.phase, result.message, now, performed)
    crash = ended or container.last_state.terminated
    out_of_memory = crash and crash.reason == "OOMKilled" and not container.state.running
    if out_of_memory and container.restart_count + 1 >= MAX_OUT_OF_MEMORY:
        message = "the executor keeps running out of memory. Raise resources.limits.memory."
        return _moved(status, "Failed", "OutOfMemory", message, now, performed)
    reason, message = _describe(pod, container, performed)
    if (limit := give_up_at(action, pod)) and now >= limit:
        return _timed_out(action, reason, message, now)
    return _moved(status, "Running" if status.started_at else "Pending", reason, message, now, performed)


def status_without_pod(action: ActionOutline, reason: str, message: str, now: datetime) -> Status:
    """Something keeps the action from having a pod, for now."""
    if (limit := give_up_at(action, None)) and now >= limit:
        return _timed_out(action, reason, message, now)
    return _moved(action.status, "Running" if action.status.started_at else "Pending", reason, message, now)


def failed(action: ActionOutline, reason: str, message: str, now: datetime) -> Status:
    return _moved(action.status, "Failed", reason, message, now)


def give_up_at(action: ActionOutline, pod: Pod | None) -> datetime | None:
    """The clock starts with the first pod, which takes a place. Waiting for a place is free."""
    created = pod.metadata.creation_timestamp if pod else None
    if (began := action.status.counted_from or created) is None:
        return None
    deadline = began + action.spec.time_allowed
    if pod and action.status.started_at is None and not _first_start(container := _executor_of(pod)):
        is_stuck = _describe(pod, container, performed=False)[0] != "Starting"
        return deadline if is_stuck else deadline + STARTING_GRACE
    if pod and created and created > deadline:
        # This pod is the last look. If it is lost too, there is no other.
        return deadline if pod.finished else created + GRACE
    if pod and pod.finished:
        return None  # its successor gets the last look
    return max(deadline, action.status.started_at or deadline) + GRACE


def expires_at(action: ActionOutline) -> datetime | None:
    ttl, finished = action.spec.ttl_seconds_after_finished, action.status.finished_at
    return None if ttl is None or finished is None else finished + timedelta(seconds=ttl)


def _executor_of(pod: Pod) -> ContainerStatus:
    return next(iter(pod.status.container_statuses), ContainerStatus("executor"))


def _first_start(container: ContainerStatus) -> datetime | None:
    states = (container.last_state.terminated, container.state.terminated, container.state.running)
    # A container that never ran is reported with no time, or with 1970.
    times = (state.started_at for state in states if state and state.started_at)
    return next((time for time in times if time.timestamp() > 0), None)


def _describe(pod: Pod, container: ContainerStatus, performed: bool) -> tuple[str, str]:
    scheduled, waiting = pod.condition("PodScheduled"), container.state.waiting
    if pod.metadata.deletion_timestamp or pod.finished:
        cause = pod.status.message or pod.status.reason or "it was stopped"
        return "Restarting", f"the executor's pod will be replaced: {cause}"
    if scheduled and scheduled.status == "False":
        return "Unschedulable", f"the executor's pod can't be scheduled: {scheduled.message}"
    if container.state.running:
        return ("Awaiting", "awaiting the result") if performed else ("Performing", "the executor is running")
    if crash := container.state.terminated or container.last_state.terminated:
        return "Restarting", f"the executor exited with {crash.exit_code} ({crash.reason}), and will restart"
    if waiting and waiting.reason not in _STARTING:
        return "CannotStart", f"the executor's pod can't start: {waiting.reason}: {waiting.message}"
    return "Starting", "the executor's pod is starting"


def _timed_out(action: ActionOutline, reason: str, last_state: str, now: datetime) -> Status:
    if action.status.started_at is None:
        message = f"timed out after {action.spec.timeout}, and nothing was done: {last_state}"
        return failed(action, reason if reason == "Unschedulable" else "CannotStart", message, now)
    message = (
        f"timed out after {action.spec.timeout} with no word from the executor. Last state: {last_state}"
    )
    return failed(action, "ExecutorLost", message, now)


def _moved(
    status: Status, phase: Phase, reason: str, message: str, now: datetime, performed: bool = False
) -> Status:
    now = now.replace(microsecond=0)
    finished = phase in ("Succeeded", "Failed")
    truths = {
        "Performed": performed or status.performed,
        "Finished": finished,
        "Succeeded": phase == "Succeeded",
        "Failed": phase == "Failed",
    }
    since = {(found.type, found.status): found.last_transition_time for found in status.conditions}
    conditions = tuple(
        StatusCondition(kind, str(truth), reason, since.get((kind, str(truth)), now))
        for kind, truth in truths.items()
    )
    return replace(
        status,
        phase=phase,
        reason=reason,
        message=brief(message),
        conditions=conditions,
        finished_at=now if finished else None,
    )
