"""What keeps a pod's keystone or `finish-with` keys from doing what they say, in words for its owner."""

from datetime import datetime, timedelta
from typing import NamedTuple

from podshed.errors import printable
from podshed.keystone.finish_with import CONVERTED, ONE_SHOTS
from podshed.keystone.labels import excepted, names_in, read_worker
from podshed.keystone.mistakes import mistakes
from podshed.kube.objects import Container, ContainerStatus, Pod
from podshed.marks.keys import FINISH_WITH_EXCEPT, FINISH_WITH_LABEL

MISSED = "FinishWithMissed"
HELD_UP = "FinishWithHeldUp"

# While a hook runs, the kubelet reports nothing, so only the time tells.
_HOOK_PATIENCE = timedelta(seconds=20)
_MOST_MISTAKES = 3
_STARTING = ("", "PodInitializing", "ContainerCreating", "CrashLoopBackOff")


class Problem(NamedTuple):
    reason: str
    """Of its Event."""
    message: str


def problems(pod: Pod, now: datetime) -> list[Problem]:
    found = [Problem("KeystoneMistake", text) for text in mistakes(pod.metadata, pod.spec)[:_MOST_MISTAKES]]
    if worker := _unfinished_worker(pod):
        texts = {
            MISSED: _missed(pod, worker),
            HELD_UP: _held_up(pod, worker, now),
            "FinishWithRerun": _rerun(pod),
        }
        found += [Problem(reason, text) for reason, text in texts.items() if text]
    return found


def next_look(pod: Pod, now: datetime) -> datetime | None:
    """When there may be a further problem, though nothing has changed."""
    awaited = _awaited(pod) if _unfinished_worker(pod) else None
    due = _hook_due(pod, awaited[0]) if awaited else None
    return due if due and due > now else None


def _unfinished_worker(pod: Pod) -> str | None:
    return None if pod.finished or pod.metadata.deletion_timestamp else read_worker(pod.metadata, pod.spec)


def _missed(pod: Pod, worker: str) -> str | None:
    left = {worker, *excepted(pod.metadata), *names_in(pod.metadata, ONE_SHOTS)}
    others = [container.name for container in pod.spec.containers if container.name not in left]
    if not others:
        return None
    return (
        f"label {FINISH_WITH_LABEL} was not applied when the pod was created, so the pod won't finish with "
        f"{worker} but also waits for {', '.join(others)}. Check `kubectl podshed doctor`, then recreate it"
    )


def _held_up(pod: Pod, worker: str, now: datetime) -> str | None:
    if not (awaited := _awaited(pod)):
        return None
    container, status = awaited
    waiting, ended = status.state.waiting, status.state.terminated or status.last_state.terminated
    if waiting and waiting.reason not in _STARTING:
        # One word for both, or each turn of the kubelet would be news.
        cause = f"can't start ({printable(waiting.reason).replace('ErrImagePull', 'ImagePullBackOff')})"
    elif ended and status.restart_count:  # Its second start follows the first at once, and may stay up.
        cause = f"exits with code {ended.exit_code} before the kubelet sees it running"
    elif (due := _hook_due(pod, container)) and now >= due and not ended:
        cause = "hasn't started, or its postStart hook hasn't returned"
    else:
        return None
    return f"{worker} is held up by container {container.name}, which {cause}. {_way_out(container.name)}"


def _awaited(pod: Pod) -> tuple[Container, ContainerStatus] | None:
    """The converted container that the kubelet has yet to see running. It starts them one by one."""
    statuses = {status.name: status for status in pod.status.init_container_statuses}
    if not statuses or any(map(_has_begun, pod.status.container_statuses)):
        return None
    inits = [(each, statuses.get(each.name, ContainerStatus(each.name))) for each in pod.spec.init_containers]
    reached = max((number for number, (_, status) in enumerate(inits) if _has_begun(status)), default=0)
    reached += _lets_the_next_start(*inits[reached])
    return next(
        (pair for pair in inits[reached:][:1] if pair[0].name in names_in(pod.metadata, CONVERTED)), None
    )


def _has_begun(status: ContainerStatus) -> bool:
    waiting = status.state.waiting
    is_stuck = waiting and waiting.reason not in _STARTING
    return bool(status.state.running or status.state.terminated or status.last_state.terminated or is_stuck)


def _lets_the_next_start(container: Container, status: ContainerStatus) -> bool:
    if container.restart_policy == "Always":
        return status.started
    return status.state.terminated is not None and status.state.terminated.exit_code == 0


def _hook_due(pod: Pod, container: Container) -> datetime | None:
    if not (container.lifecycle and container.lifecycle.post_start and pod.status.start_time):
        return None
    times = [pod.status.start_time]
    for state in (status.state for status in pod.status.init_container_statuses):
        moment = (state.running and state.running.started_at) or (
            state.terminated and state.terminated.finished_at
        )
        times += [moment] if moment else []
    return max(times) + _HOOK_PATIENCE


def _rerun(pod: Pod) -> str | None:
    if not any(status.state.running for status in pod.status.container_statuses):
        return None
    for status in pod.status.init_container_statuses:
        ended = status.last_state.terminated
        if status.name in names_in(pod.metadata, CONVERTED) and ended and ended.exit_code == 0:
            return (
                f"container {status.name} has succeeded, but is run again and again. {_way_out(status.name)}"
            )
    return None


def _way_out(name: str) -> str:
    return (
        f"Label {FINISH_WITH_LABEL} made it a sidecar. To leave it as it is, "
        f"add {name} to the pod template's annotation {FINISH_WITH_EXCEPT}"
    )
