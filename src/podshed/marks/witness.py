"""A pod's witnesses, as its spec and status show them, and why a container has none."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias

from podshed.inputs.times import parse_time
from podshed.kube.objects import ContainerState, Pod
from podshed.marks.findings import Findings, Verdict, read_findings, read_verdict
from podshed.marks.pod import Marks

NAME_PREFIX = "podshed-witness-"
# An ephemeral container can't be removed. The admission policy has the same limit.
MAX_WITNESSES = 10
ON_WINDOWS = "a Windows pod can't have a witness"

_QUOTE_LENGTH = 300
_ROUNDING = timedelta(seconds=1)  # a status has whole seconds

# What a terminal is told. After `stay-so-far`, later terminals hear that it is open.
Fate: TypeAlias = Literal["evict", "dry-run", "stay", "stay-so-far"]


class Arguments(NamedTuple):
    """The script reads these by position, and the admission policy has a pattern for each."""

    container_id: str
    added: str  # by the evicter's clock
    wait: str  # seconds to stay at least
    probe_timeout: str  # seconds, or 0 if the target has no exec probe
    since: str  # Unix time from which changes count
    may_ask: str  # yes or no: for another uid
    fate: str  # or off
    linger: str
    pod: str
    namespace: str
    admitted: str  # of the container's only session, in hundredths of a second since 1970; or 0


@dataclass(frozen=True)
class Witness:
    name: str
    container: str
    container_id: str
    added: datetime
    state: ContainerState

    @property
    def finished(self) -> datetime | None:
        """By the node's clock, rounded up."""
        ended = self.state.terminated
        if ended is None:
            return None
        return ended.finished_at + _ROUNDING if ended.finished_at else self.added

    @property
    def verdict(self) -> Verdict:
        ended = self.state.terminated
        return (ended and read_verdict(ended.message)) or Verdict()

    @property
    def findings(self) -> Findings | None:
        return read_findings(self.state.terminated.message) if self.state.terminated else None

    def came_before(self, started: datetime) -> bool:
        """Whether it had finished when a session started. Its own date guards against a node's slow clock."""
        return self.finished is not None and started > max(self.added, self.finished - _ROUNDING)

    @property
    def failure(self) -> str:
        waiting, ended, verdict = self.state.waiting, self.state.terminated, self.verdict
        if waiting and waiting.reason not in ("", "ContainerCreating", "PodInitializing"):
            return f"the witness can't start: {waiting.reason}: {waiting.message[:_QUOTE_LENGTH]}"
        if verdict.blind:
            return "the witness can't see the container's processes"
        if ended is None or verdict.user or verdict.clear_for is not None:
            return ""
        why = f"{ended.reason or 'Error'}, exit code {ended.exit_code}"
        return f"the witness ended without a report ({why})"


def is_witness(container: str) -> bool:
    """An admission policy keeps these names for the evicter."""
    return container.startswith(NAME_PREFIX)


def witnesses_of(pod: Pod, container: str | None = None) -> list[Witness]:
    """Oldest first, which is by their numbers: a patch may put a new one anywhere in the list."""
    states = {status.name: status.state for status in pod.status.ephemeral_container_statuses}
    found = []
    for each in pod.spec.ephemeral_containers:
        target, arguments = each.target_container_name, each.args
        added = parse_time(arguments[1]) if len(arguments) > 1 else None
        if is_witness(each.name) and added and container in (None, target):
            state = states.get(each.name, ContainerState())
            found.append(Witness(each.name, target, arguments[0], added, state))
    return sorted(found, key=lambda witness: (len(witness.name), witness.name))


def last_witness(pod: Pod, container: str) -> Witness | None:
    return next(reversed(witnesses_of(pod, container)), None)


def is_watched(pod: Pod, container: str) -> bool:
    last = last_witness(pod, container)
    return last is not None and last.finished is None and not last.failure


def why_unwatched(pod: Pod, marks: Marks, container: str) -> str:
    """Empty also if none was meant to watch it."""
    last = last_witness(pod, container)
    if last and last.finished is None:
        return last.failure
    return marks.state.witness_error or (last and last.failure) or obstacle(pod, container)


def running_id(pod: Pod, container: str) -> str:
    """The runtime's name for the container, which its processes' cgroups have too. Empty unless it runs."""
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    status = next((each for each in statuses if each.name == container and each.state.running), None)
    return status.container_id.rpartition("/")[2] if status else ""


def obstacle(pod: Pod, container: str) -> str:
    """Why no witness, or no further one, can be added for this container."""
    if pod.is_static:
        return "a static pod can't have a witness"
    if pod.spec.os.name == "windows":
        return ON_WINDOWS
    if pod.spec.host_pid:
        return "with hostPID, a witness can't tell which processes came by exec"
    if container not in (each.name for each in (*pod.spec.containers, *pod.spec.init_containers)):
        return "a witness can watch only a container that the pod was created with"
    if pod.metadata.deletion_timestamp or not (running := running_id(pod, container)):
        return "a witness can watch only a container that is running"
    for witness in witnesses_of(pod, container):
        if witness.container_id == running and witness.verdict.blind:
            return witness.failure
    if sum(is_witness(each.name) for each in pod.spec.ephemeral_containers) >= MAX_WITNESSES:
        return f"the pod has had its {MAX_WITNESSES} witnesses"
    return ""
