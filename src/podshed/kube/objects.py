"""The fields that podshed reads from Kubernetes objects. All others are skipped while decoding."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

import msgspec

Json: TypeAlias = dict[str, Any]


class Fields(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """Base of every partial view of an object. Decoded data has no cycles, hence no garbage collection."""


class Owner(Fields, frozen=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class _Owned(Fields, frozen=True):
    """A leaf of `fieldsV1`."""


class ContainerFields(Fields, frozen=True):
    image: _Owned | None = msgspec.field(default=None, name="f:image")
    resources: dict[str, dict[str, _Owned]] = msgspec.field(default={}, name="f:resources")


class _SpecFields(Fields, frozen=True):
    containers: dict[str, ContainerFields] = msgspec.field(default={}, name="f:containers")
    init_containers: dict[str, ContainerFields] = msgspec.field(default={}, name="f:initContainers")


class _OwnedFields(Fields, frozen=True):
    spec: _SpecFields = msgspec.field(default=_SpecFields(), name="f:spec")


class ManagedFields(Fields, frozen=True):
    """One writer's share of a pod's containers, and when it last changed anything."""

    time: datetime | None = None
    subresource: str = ""
    fields_v1: _OwnedFields = _OwnedFields()

    def of_container(self, name: str) -> ContainerFields | None:
        key, spec = f'k:{{"name":"{name}"}}', self.fields_v1.spec
        return spec.containers.get(key) or spec.init_containers.get(key)


class Metadata(Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    deletion_grace_period_seconds: int = 0
    managed_fields: tuple[ManagedFields, ...] = ()
    """Only later changes to containers, which few pods have. The rest would take memory for nothing."""

    def __post_init__(self) -> None:
        if self.managed_fields:
            kept = [each for each in self.managed_fields if self._is_later_change(each)]
            msgspec.structs.force_setattr(self, "managed_fields", tuple(kept))

    def _is_later_change(self, entry: ManagedFields) -> bool:
        spec = entry.fields_v1.spec
        is_later = bool(entry.subresource) or entry.time != self.creation_timestamp
        return self.generation != 1 and is_later and bool(spec.containers or spec.init_containers)

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class Object(Fields, frozen=True):
    metadata: Metadata


def recency(found: Object) -> tuple[int, str]:
    """Orders the copies of one object that several watches hold."""
    return _rank(found.metadata.resource_version)


def is_older(version: str, than: str) -> bool:
    return _rank(version) < _rank(than)


def _rank(version: str) -> tuple[int, str]:
    """Resource versions are growing numbers."""
    return len(version), version


class ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}


class Requirement(Fields, frozen=True):
    """One term of a label selector."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        is_there = labels.get(self.key) in self.values if self.values else self.key in labels
        return is_there == (self.operator in ("In", "Exists"))


class LabelSelector(Fields, frozen=True, omit_defaults=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_all = self.match_labels.items() <= labels.items()
        return has_all and all(each.matches(labels) for each in self.match_expressions)


class Port(Fields, frozen=True):
    host_port: int = 0


class ExitCodes(Fields, frozen=True):
    operator: str = ""
    values: tuple[int, ...] = ()


class RestartRule(Fields, frozen=True):
    """Each of Kubernetes' actions restarts the container."""

    exit_codes: ExitCodes = ExitCodes()

    def matches(self, code: int) -> bool:
        return self.exit_codes.operator == ("In" if code in self.exit_codes.values else "NotIn")


class ResizePolicy(Fields, frozen=True):
    resource_name: str = ""
    restart_policy: str = ""


class _Hook(Fields, frozen=True):
    """Only that there is one."""


class Lifecycle(Fields, frozen=True):
    post_start: _Hook | None = None


class Container(Fields, frozen=True):
    name: str
    image: str = ""
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()
    restart_policy_rules: tuple[RestartRule, ...] = ()
    resize_policy: tuple[ResizePolicy, ...] = ()
    lifecycle: Lifecycle | None = None


class EphemeralContainer(Fields, frozen=True):
    name: str
    target_container_name: str = ""
    args: tuple[str, ...] = ()


class OperatingSystem(Fields, frozen=True):
    name: str = ""


class ClaimSource(Fields, frozen=True):
    claim_name: str


class Volume(Fields, frozen=True):
    persistent_volume_claim: ClaimSource | None = None


class PodSpec(Fields, frozen=True):
    node_name: str = ""
    restart_policy: str = "Always"
    priority: int = 0
    host_network: bool = False
    host_pid: bool = msgspec.field(default=False, name="hostPID")
    os: OperatingSystem = OperatingSystem()
    active_deadline_seconds: int | None = None
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    ephemeral_containers: tuple[EphemeralContainer, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Waiting(Fields, frozen=True):
    reason: str = ""
    message: str = ""


class Running(Fields, frozen=True):
    started_at: datetime | None = None


class Terminated(Fields, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Fields, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Fields, frozen=True):
    name: str
    image: str = ""
    image_id: str = msgspec.field(default="", name="imageID")
    container_id: str = msgspec.field(default="", name="containerID")
    ready: bool = False
    started: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class Condition(Fields, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class PodStatus(Fields, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    def condition(self, kind: str) -> Condition | None:
        return next((found for found in self.status.conditions if found.type == kind), None)

    @property
    def ready(self) -> bool:
        found = self.condition("Ready")
        return found is not None and found.status == "True"

    @property
    def is_static(self) -> bool:
        return "kubernetes.io/config.mirror" in self.metadata.annotations

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


class PodKey(NamedTuple):
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, pod: Pod) -> "PodKey":
        return cls(pod.metadata.namespace, pod.metadata.name, pod.metadata.uid)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
