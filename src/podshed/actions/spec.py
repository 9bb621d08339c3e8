"""The ResourceAction, as the executor and the controller read it."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.times import parse_duration
from podshed.kube.objects import Fields, Json, Metadata, Object
from podshed.kube.resources import Resource

RESOURCE_ACTIONS = Resource("podshed.dev/v1alpha1", "resourceactions", "ResourceAction")

Verb: TypeAlias = Literal["create", "apply", "replace", "patch", "delete", "get"]
Phase: TypeAlias = Literal["Pending", "Running", "Succeeded", "Failed"]


class Output(Fields, frozen=True):
    name: str
    json_path: str = ""
    jq_filter: str = ""
    to_config_map: str = ""
    to_secret: str = ""

    @property
    def is_stored(self) -> bool:
        """In an object of its own, and not in the status."""
        return bool(self.to_config_map or self.to_secret)


class WaitFor(Fields, frozen=True):
    """Conditions for each document that has this kind and name. An empty one fits all."""

    kind: str = ""
    name: str = ""
    success_condition: str = ""
    failure_condition: str = ""


class KeyReference(Fields, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    key: str


class ManifestFrom(Fields, frozen=True, forbid_unknown_fields=True):
    config_map_key_ref: KeyReference


class PodSettings(Fields, frozen=True):
    """What the chart and an action may say about the executor's pod."""

    resources: dict[str, dict[str, str | int | float]] = msgspec.field(default_factory=dict)
    node_selector: dict[str, str] = msgspec.field(default_factory=dict)
    tolerations: tuple[dict[str, Any], ...] = ()


class Outline(PodSettings, frozen=True):
    """The controller's share of the spec. Without the manifest, its memory doesn't follow their size."""

    service_account_name: str = ""
    timeout: str = "1h"
    ttl_seconds_after_finished: int | None = None

    @property
    def time_allowed(self) -> timedelta:
        return parse_duration(self.timeout, "timeout")


class Spec(Outline, frozen=True, kw_only=True):
    action: Verb
    manifest: str | None = None
    manifest_from: ManifestFrom | None = None
    selector: str | None = None
    merge_strategy: Literal["strategic", "merge", "json"] | None = None
    set_owner_reference: bool = False
    success_condition: str = ""
    failure_condition: str = ""
    wait_for: tuple[WaitFor, ...] = ()
    outputs: tuple[Output, ...] = ()


class StatusCondition(Fields, frozen=True):
    type: str
    status: str
    reason: str
    last_transition_time: datetime


class Status(Fields, frozen=True, omit_defaults=True):
    phase: Phase | None = None
    reason: str = ""
    message: str = ""
    outputs: dict[str, str] = msgspec.field(default_factory=dict)
    dispatched_at: datetime | None = None
    """When its first pod was created."""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    conditions: tuple[StatusCondition, ...] = ()

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def counted_from(self) -> datetime | None:
        """Where the time-out starts. An action that release 0.1 began has only the later time."""
        return self.dispatched_at or self.started_at

    @property
    def performed(self) -> bool:
        """An executor has made the change, so none may make it again."""
        return any(found.type == "Performed" and found.status == "True" for found in self.conditions)


class ActionOutline(Object, frozen=True):
    spec: Outline
    status: Status = Status()


class Action(Object, frozen=True):
    spec: Spec
    status: Status = Status()


def reference_to(action: Metadata) -> Json:
    kind = {"apiVersion": RESOURCE_ACTIONS.api_version, "kind": RESOURCE_ACTIONS.kind}
    return {**kind, "name": action.name, "uid": action.uid}


def action_from_file(documents: list[Any], default_namespace: str = "") -> Action:
    """No API server has checked a file, and a misspelt condition must not pass for none."""
    if len(documents) != 1:
        raise PodshedError(f"expected one ResourceAction, but found {len(documents)} documents")
    document = documents[0] if isinstance(documents[0], dict) else {}
    wanted = RESOURCE_ACTIONS
    for key, value in (("kind", wanted.kind), ("apiVersion", wanted.api_version)):
        if document.get(key) != value:
            raise PodshedError(f"expected {key} {value}, but found {str(document.get(key, ''))[:60]!r}")
    # A saved action runs afresh, so its UID and status are left behind.
    metadata = document.get("metadata")
    namespace = metadata.get("namespace") if isinstance(metadata, dict) else None
    if namespace and default_namespace and namespace != default_namespace:
        raise PodshedError(f"the action is in namespace {namespace}, but -n says {default_namespace}")
    spec = document.get("spec")
    if isinstance(spec, dict):
        spec = {key: value for key, value in spec.items() if value is not None}
        _refuse_unknown_fields(spec, Spec, "spec")
    try:
        action = msgspec.convert(
            {"metadata": {"namespace": namespace or default_namespace}, "spec": spec}, Action
        )
    except msgspec.ValidationError as error:
        raise PodshedError(str(error).replace("`$.", "`")) from error
    for key, shape in (("outputs", Output), ("waitFor", WaitFor)):
        for entry in document["spec"].get(key) or ():
            _refuse_unknown_fields(entry, shape, f"spec.{key}")
    return action


def _refuse_unknown_fields(values: dict[str, Any], shape: type[Fields], place: str) -> None:
    known = shape.__struct_encode_fields__
    for key in values:
        if key not in known:
            raise PodshedError(f"{place} has no field {key}. Its fields are {', '.join(sorted(known))}.")
