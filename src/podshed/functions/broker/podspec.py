"""The pod that a function runs in, and what its status means. Nothing of a call's data is in the spec."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from podshed.functions.broker import scripts
from podshed.functions.broker.caches import CacheFolder
from podshed.functions.broker.settings import Settings
from podshed.kube.objects import Json, Pod
from podshed.kube.podsecurity import BUSYBOX_PATH, NOBODY, locked_container, locked_pod
from podshed.marks.keys import CREATED_BY, FUNCTION_LABEL
from podshed.oci.logins import Login
from podshed.oci.references import Reference

RUN_LABEL = "podshed.dev/broker-run"
NETWORK_LABEL = "podshed.dev/network"
CONTAINER = "function"
NO_NETWORK = "podshed-no-network"
NO_NETWORK_SPEC = {
    "podSelector": {"matchLabels": {NETWORK_LABEL: "none"}},
    "policyTypes": ["Ingress", "Egress"],
}

# A waiting pod does next to nothing, so it reserves next to nothing.
_REQUESTS = {"cpu": "10m", "memory": "16Mi", "ephemeral-storage": "1Mi"}
_STORAGE_LIMIT = "2Gi"
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
# The scheduler's words for a claim that no other pod's end will mend.
_NO_VOLUME = re.compile(
    r'persistentvolumeclaim ".*" (not found|is being deleted)|unbound immediate|find available persistent vol'
)


class Place(NamedTuple):
    kind: str
    target: str
    writable: bool
    cache: CacheFolder | None = None


@dataclass(frozen=True)
class Shape:
    """All that a call decides about its pod. Calls of one shape can use each other's spare pods."""

    asked: Reference
    image: Reference
    user: int
    group: int
    network: bool = False
    pull_policy: str = "IfNotPresent"
    architectures: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()
    workdir: str | None = None
    lent: Login | None = None


class Creator(NamedTuple):
    """Who creates a pod."""

    broker: str
    run: str  # new each time that the broker starts
    user: str


def pod_name(shape: Shape, suffix: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", shape.asked.repository.rpartition("/")[2])[:40].strip("-")
    return f"fn-{slug}-{suffix}"


def function_pod(name: str, shape: Shape, settings: Settings, creator: Creator) -> Json:
    resources = {
        "requests": _REQUESTS,
        "limits": {"cpu": settings.cpu, "memory": settings.memory, "ephemeral-storage": _STORAGE_LIMIT},
    }
    home = {"name": "podshed", "mountPath": scripts.HOME}
    caches = [place.cache for place in shape.places if place.cache]
    claims = sorted({cache.claim for cache in caches})
    helper = locked_container(
        "helper",
        settings.helper_image,
        command=scripts.install([place.kind for place in shape.places], caches),
        env=[BUSYBOX_PATH],
        imagePullPolicy="IfNotPresent",
        terminationMessagePolicy="FallbackToLogsOnError",
        resources=resources,
        volumeMounts=[
            home,
            *({"name": _claim_volume(claim), "mountPath": f"{scripts.CLAIMS}/{claim}"} for claim in claims),
        ],
    )
    function = locked_container(
        CONTAINER,
        str(shape.image),
        read_only_root=False,  # as under Docker: functions write to /tmp
        command=scripts.wait(round(settings.idle)),
        env=[{"name": variable, "value": ""} for variable in scripts.SERVICE_VARIABLES],
        imagePullPolicy=shape.pull_policy,
        workingDir=shape.workdir,
        resources=resources,
        volumeMounts=[home, *(_volume_mount(number, place) for number, place in enumerate(shape.places))],
    )
    in_memory = [scripts.mount_name(n) for n, place in enumerate(shape.places) if place.kind == "tmpfs"]
    placement = settings.config.placement
    pod = locked_pod(
        {"name": name},
        [function],
        labels={
            FUNCTION_LABEL: creator.broker,
            RUN_LABEL: creator.run,
            NETWORK_LABEL: "allowed" if shape.network else "none",
        },
        annotations={CREATED_BY: creator.user},
        user=shape.user,
        group=shape.group,
        initContainers=[helper],
        volumes=[
            {"name": "podshed", "emptyDir": {}},
            *({"name": volume, "emptyDir": {"medium": "Memory"}} for volume in in_memory),
            *({"name": _claim_volume(c), "persistentVolumeClaim": {"claimName": c}} for c in claims),
        ],
        imagePullSecrets=[{"name": n} for n in (*settings.pull_secrets, *([name] if shape.lent else []))],
        # The backstop for a function that outwits the rest: time to start, to wait, and to run.
        activeDeadlineSeconds=round(settings.idle + 2 * settings.timeout),
        terminationGracePeriodSeconds=0,
        affinity=_affinity(shape.architectures),
        nodeSelector={"kubernetes.io/os": "linux", **placement.node_selector},
        tolerations=placement.tolerations,
        runtimeClassName=placement.runtime_class_name or None,
    )
    if caches:
        # One group whoever the user is, so the kubelet walks the volume only once.
        pod["spec"]["securityContext"] |= {"fsGroup": NOBODY, "fsGroupChangePolicy": "OnRootMismatch"}
    return pod


def _claim_volume(claim: str) -> str:
    """A claim's name may be longer than a volume's, and hold dots."""
    return f"cache-{hashlib.sha256(claim.encode()).hexdigest()[:12]}"


def _volume_mount(number: int, place: Place) -> Json:
    if cache := place.cache:
        return {"name": _claim_volume(cache.claim), "subPath": cache.path, "mountPath": place.target}
    name = scripts.mount_name(number)
    source = {"name": name} if place.kind == "tmpfs" else {"name": "podshed", "subPath": name}
    return {**source, "mountPath": place.target, "readOnly": not place.writable}


def _affinity(architectures: tuple[str, ...]) -> Json | None:
    if not architectures:
        return None
    fits = {"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": architectures}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [fits]}}}


def lent_secret(pod: Pod, registry: str, login: Login) -> Json:
    """The pod owns it, so it goes with the pod even if the broker is killed."""
    entry = {"auth": login.encoded, "identitytoken": login.identity_token}
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid}
    return {
        "metadata": {"name": pod.metadata.name, "ownerReferences": [owner]},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": msgspec.json.encode({"auths": {registry: entry}})},
    }


def is_running(pod: Pod) -> bool:
    return any(status.name == CONTAINER and status.state.running for status in pod.status.container_statuses)


def is_initialized(pod: Pod) -> bool:
    found = pod.condition("Initialized")
    return found is not None and found.status == "True"


def obstacle(pod: Pod) -> str | None:
    """What holds the pod up, but may pass when other pods end."""
    scheduled = pod.condition("PodScheduled")
    if scheduled and scheduled.reason == "Unschedulable":
        return f"its pod can't be scheduled: {scheduled.message}"
    return None


def claim_failure(pod: Pod, shape: Shape) -> str | None:
    claims = sorted({place.cache.claim for place in shape.places if place.cache})
    if claims and (cause := obstacle(pod)) and _NO_VOLUME.search(cause):
        return (
            f"its cache needs a bound PersistentVolumeClaim {' and '.join(claims)} in "
            f"{pod.metadata.namespace}, so {cause}\nCreate the claim, or see why it has no volume"
        )
    return None


def out_of_memory(limit: str) -> str:
    return f"it ran out of memory (OOM kill) at its limit of {limit}. Raise the limit with --memory"


def is_throttled(pod: Pod) -> bool:
    """The kubelet's own rate limit looks like a failed pull, and is followed by a back-off, but passes."""
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return any(status.state.waiting and "QPS exceeded" in status.state.waiting.message for status in statuses)


def failure(pod: Pod, memory_limit: str, *, was_throttled: bool = False) -> str | None:
    """Why this pod will serve no call, or no longer."""
    disrupted = pod.condition("DisruptionTarget")
    if disrupted and disrupted.status == "True":
        return f"its pod was evicted: {disrupted.message}"
    if pod.finished and pod.status.reason:
        return f"its pod was stopped ({pod.status.reason}): {pod.status.message}"
    if pod.metadata.deletion_timestamp:
        return "its pod was deleted"
    for status in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        is_helper = status.name != CONTAINER
        waiting, ended = status.state.waiting, status.state.terminated
        if waiting and waiting.reason in _PULL_FAILURES:
            if is_throttled(pod) or (was_throttled and waiting.reason == "ImagePullBackOff"):
                continue
            if is_helper:
                return f"the node can't pull the helper image: {waiting.message}. Set one with --helper-image"
            return (
                f"the node can't pull the image: {waiting.message}. "
                "For a private image, use --pull-secret or --lend-credentials"
            )
        if waiting and waiting.reason in _START_FAILURES:
            return f"its pod can't start: {waiting.message}"
        if ended and ended.reason == "OOMKilled":
            return out_of_memory(memory_limit)
        if ended and is_helper and ended.exit_code == scripts.UNWRITABLE_CACHE:
            return (
                f"its cache can't be written: {ended.message.strip()}\n"
                f"Where a volume takes no fsGroup, let the group {NOBODY} write to its top folder"
            )
        if ended and is_helper and ended.exit_code:
            return f"the helper image failed, and may lack a static busybox: {ended.message.strip()}"
        if ended and not is_helper:
            return f"its pod stopped with exit code {ended.exit_code}. {ended.message}".strip(" .")
    return "its pod stopped" if pod.finished else None
