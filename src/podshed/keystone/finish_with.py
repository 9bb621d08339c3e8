"""`finish-with`: every other container becomes a native sidecar, which the kubelet stops after the work.

This is done as the pod is created, because nothing can stop a running pod's sidecar and keep its result.
"""

import msgspec

from podshed.keystone.labels import mistakes, read_worker
from podshed.kube.objects import Json, Pod
from podshed.marks.keys import FINISH_WITH_LABEL

# Private: tells a later call, after an injector has had its turn, which sidecars were containers.
CONVERTED = "podshed.dev/converted"


_PROBE_PERIOD_SECONDS = 10
_PROBE_FAILURES = 3
_LARGEST_INT32 = 2**31 - 1


class _Probe(msgspec.Struct, rename="camel"):
    initial_delay_seconds: int = 0
    period_seconds: int = 0
    failure_threshold: int = 0


def sidecar_patch(manifest: Json) -> list[Json]:
    """The JSON patch for a pod that is being created. Empty if there is nothing to do, or no more."""
    pod = msgspec.convert(manifest, Pod)
    worker = read_worker(pod.metadata, pod.spec)
    if worker is None:
        return []
    containers, inits = manifest["spec"]["containers"], manifest["spec"].get("initContainers", [])
    place = [container["name"] for container in containers].index(worker)
    converted = set(pod.metadata.annotations.get(CONVERTED, "").split(","))
    names = {container["name"] for container in containers}
    # Init containers that were injected since the last call must still run before any former container.
    proper = [init for init in inits if init["name"] not in converted]
    earlier = [init for init in inits if init["name"] in converted and init["name"] not in names]
    sidecars = [_as_sidecar(other) for other in (*containers[:place], *earlier, *containers[place + 1 :])]
    if len(containers) == 1 and proper + sidecars == inits:
        return []
    annotations = {**pod.metadata.annotations, CONVERTED: ",".join(other["name"] for other in sidecars)}
    return [
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
        {"op": "add", "path": "/spec/initContainers", "value": proper + sidecars},
        {"op": "replace", "path": "/spec/containers", "value": [containers[place]]},
    ]


def _as_sidecar(container: Json) -> Json:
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
    return sidecar


def missed(pod: Pod) -> str | None:
    """Says so if the pod asks for `finish-with`, and the webhook didn't get to it."""
    worker = read_worker(pod.metadata, pod.spec)
    others = [container.name for container in pod.spec.containers if container.name != worker]
    if worker is None or not others or pod.finished or pod.metadata.deletion_timestamp:
        return None
    return (
        f"label {FINISH_WITH_LABEL} was not applied when the pod was created, so the pod won't finish with "
        f"{worker} but also waits for {', '.join(others)}. Check `kubectl podshed doctor`, then recreate it"
    )


def problems(pod: Pod) -> list[str]:
    """Everything that keeps the pod's keystone or `finish-with` keys from doing what they say."""
    return mistakes(pod.metadata, pod.spec) + list(filter(None, [missed(pod)]))
