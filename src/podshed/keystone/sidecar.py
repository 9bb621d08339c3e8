"""One container as a native sidecar that holds up the worker as little as it can."""

import msgspec

from podshed.kube.objects import Json

_PROBE_PERIOD_SECONDS = 10
_PROBE_FAILURES = 3
_LARGEST_INT32 = 2**31 - 1

_SHELLS = ("sh", "ash", "dash", "bash")
_PAUSE_NAME = "podshed-pause"
# The kubelet looks once a second, and less often when it is busy.
_PAUSE = "trap 'exit 0' TERM; sleep 5 2>/dev/null & wait"


class _Probe(msgspec.Struct, rename="camel"):
    initial_delay_seconds: int = 0
    period_seconds: int = 0
    failure_threshold: int = 0


def as_sidecar(container: Json, *, host_ipc: bool) -> Json:
    sidecar = {**container, "restartPolicy": "Always"}
    sidecar.pop("restartPolicyRules", None)
    # Nothing after a native sidecar starts until its startup probe passes. One that goes through a later
    # proxy, or to the worker, never would. Its other job, to hold off the liveness probe, is kept.
    startup = sidecar.pop("startupProbe", None)
    if startup and (liveness := sidecar.get("livenessProbe")):
        probe = msgspec.convert(startup, _Probe)
        tries = probe.failure_threshold or _PROBE_FAILURES
        allowed = probe.initial_delay_seconds + tries * (probe.period_seconds or _PROBE_PERIOD_SECONDS)
        delay = max(msgspec.convert(liveness, _Probe).initial_delay_seconds, allowed)
        sidecar["livenessProbe"] = {**liveness, "initialDelaySeconds": min(delay, _LARGEST_INT32)}
    command = sidecar.get("command") or [""]
    if command[0].rpartition("/")[2] in _SHELLS and command[3:4] != [_PAUSE_NAME]:
        sidecar["command"] = [command[0], "-c", _script(sidecar["name"], host_ipc), _PAUSE_NAME, *command]
    return sidecar


def _script(name: str, host_ipc: bool) -> str:
    """The kubelet starts the worker only once it has seen each sidecar running, and misses a quick one.

    So a second start waits a little. The first is not delayed, and `exec` leaves the command as process 1,
    with its signals and its exit code. Only a command that is a shell proves that the image has one.
    """
    # The pod's /dev/shm outlasts a restart. With hostIPC it is the node's, so there every start waits.
    is_first = "false" if host_ipc or not _is_plain(name) else f"(set -C; : >/dev/shm/.podshed-{name})"
    return f'{is_first} 2>/dev/null || {{ {_PAUSE}; }}; exec "$@"'


def _is_plain(name: str) -> bool:
    """Admission comes before the API server checks a name."""
    return name.replace("-", "").isalnum()
