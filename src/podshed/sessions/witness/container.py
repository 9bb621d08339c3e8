"""The witness's ephemeral container. The admission policy podshed-witness allows this form and no other."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from podshed.inputs.times import format_duration
from podshed.kube.objects import Fields, Json, Object, Pod, PodSpec
from podshed.kube.podsecurity import BUSYBOX_PATH
from podshed.marks.witness import NAME_PREFIX, Arguments, Fate, running_id, witnesses_of
from podshed.sessions.witness.plan import Need

_NONROOT = 65532  # the user of most images that have one
_CLOCK_SLACK = timedelta(milliseconds=250)
# Whoever is inside can take over a process of their own user, so it must be confined as they are.
_CONFINEMENT = ("seccompProfile", "appArmorProfile", "seLinuxOptions")


@dataclass(frozen=True)
class WitnessSettings:
    image: str
    script: str
    notice: bool


class _Probe(Fields, frozen=True):
    exec: Json | None = None
    timeout_seconds: int = 1


class _Target(Fields, frozen=True):
    name: str
    security_context: Json = {}
    startup_probe: _Probe = _Probe()
    liveness_probe: _Probe = _Probe()
    readiness_probe: _Probe = _Probe()


class _Spec(Fields, frozen=True):
    security_context: Json = {}
    containers: tuple[_Target, ...] = ()
    init_containers: tuple[_Target, ...] = ()


class Details(Object, frozen=True):
    """What a witness is made from. It is read when one is added, and not kept for every marked pod."""

    spec: _Spec


def witness_container(
    settings: WitnessSettings,
    pod: Pod,
    details: Details,
    need: Need,
    forecast: tuple[Fate, timedelta],
    now: datetime,
) -> Json:
    spec, (fate, linger) = details.spec, forecast
    target = next(each for each in (*spec.containers, *spec.init_containers) if each.name == need.container)
    asked = [each.verdict.user for each in witnesses_of(pod, need.container)]
    given = spec.security_context | target.security_context
    is_fixed = "runAsUser" in given and "runAsGroup" in given
    probes = (target.startup_probe, target.liveness_probe, target.readiness_probe)
    arguments = Arguments(
        container_id=running_id(pod, need.container),
        added=now.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        wait=str(math.ceil(need.wait.total_seconds())),
        probe_timeout=str(max((probe.timeout_seconds for probe in probes if probe.exec), default=0)),
        since=f"{max((need.since - _CLOCK_SLACK).timestamp(), 0):.3f}",
        may_ask="no" if is_fixed or (asked and asked[-1]) else "yes",
        fate=fate if settings.notice else "off",
        linger=format_duration(linger),
        pod=pod.metadata.name,
        namespace=pod.metadata.namespace,
        admitted=str(max(round(need.admitted.timestamp() * 100), 0)) if need.admitted else "0",
    )
    return {
        "name": _free_name(pod.spec),
        "targetContainerName": need.container,
        "image": settings.image,
        "imagePullPolicy": "IfNotPresent",
        # Kubernetes reads $$ as $, and $(NAME) as a variable.
        "command": ["busybox", "sh", "-c", settings.script.replace("$", "$$"), "witness"],
        "args": list(arguments),
        "env": [BUSYBOX_PATH],
        "securityContext": _security(target.security_context, *_user(given, [*filter(None, asked)])),
    }


def _free_name(spec: PodSpec) -> str:
    taken = [each.name for each in (*spec.containers, *spec.init_containers)]
    taken += (each.name for each in spec.ephemeral_containers)
    return next(name for n in count(1) if (name := f"{NAME_PREFIX}{n}") not in taken)


def _user(given: Json, asked: list[tuple[int, int]]) -> tuple[int, int]:
    """What the spec leaves to the image is guessed, until a witness has seen it. A report may be forged."""
    uid: int = given.get("runAsUser", _NONROOT if given.get("runAsNonRoot") else 0)
    gid: int = 0 if "runAsUser" in given else uid
    for seen_uid, seen_gid in asked:
        if seen_uid == given.get("runAsUser", seen_uid) and (seen_uid or not given.get("runAsNonRoot")):
            uid, gid = seen_uid, seen_gid
    return uid, given.get("runAsGroup", gid)


def _security(of_target: Json, uid: int, gid: int) -> Json:
    # Root can open a process's files only if it has no fewer capabilities. Other users have none.
    capabilities = {"drop": ["ALL"]} if uid else of_target.get("capabilities")
    return {
        "runAsUser": uid,
        "runAsGroup": gid,
        "runAsNonRoot": uid != 0,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        **({"capabilities": capabilities} if capabilities is not None else {}),
        **{key: of_target[key] for key in _CONFINEMENT if key in of_target},
    }
