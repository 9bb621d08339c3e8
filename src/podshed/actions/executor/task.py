"""A spec, parsed and checked. What can be refused without a cluster is refused here, before any change."""

from dataclasses import dataclass

from podshed.actions.executor.manifest import Manifest, parse_manifest
from podshed.actions.executor.outputs import Reader, parse_outputs
from podshed.actions.spec import Action, KeyReference
from podshed.errors import PodshedError

_WRITES_WHOLE_OBJECTS = ("create", "apply", "replace")


@dataclass(frozen=True)
class Task:
    manifest: Manifest | KeyReference
    """Or the ConfigMap that holds it."""
    outputs: tuple[Reader, ...]
    timeout_seconds: float


def parse_task(action: Action) -> Task:
    spec = action.spec
    _check_combination(action)
    source = spec.manifest_from and spec.manifest_from.config_map_key_ref
    manifest = source or parse_manifest((spec.manifest or "").encode(), spec)
    if not (seconds := spec.time_allowed.total_seconds()):
        raise PodshedError("timeout must be above zero")
    return Task(manifest, parse_outputs(spec.outputs), seconds)


def _check_combination(action: Action) -> None:
    """The CRD has the same rules, but a file never meets them."""
    spec = action.spec
    if (spec.manifest is None) == (spec.manifest_from is None):
        raise PodshedError("an action needs exactly one of manifest and manifestFrom")
    if spec.selector is not None and not spec.selector.strip():
        raise PodshedError("the selector is empty, which would match every object")
    if spec.selector and spec.action not in ("get", "delete"):
        raise PodshedError("selector is only for the actions get and delete")
    if spec.merge_strategy and spec.action != "patch":
        raise PodshedError("mergeStrategy is only for action patch")
    awaits = spec.success_condition or spec.failure_condition or spec.wait_for
    if spec.action == "delete" and (awaits or spec.outputs):
        raise PodshedError("action delete waits until the object is gone, and takes no conditions or outputs")
    if spec.set_owner_reference and spec.action not in _WRITES_WHOLE_OBJECTS:
        raise PodshedError("setOwnerReference is only for the actions create, apply and replace")
    if spec.set_owner_reference and not action.metadata.uid:
        raise PodshedError(
            "setOwnerReference needs a ResourceAction in the cluster. A file can own nothing, "
            "so Kubernetes would collect the object at once."
        )
