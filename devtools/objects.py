"""What kubectl get and kubectl apply do for common kinds, without the cost of starting kubectl."""

import json
from urllib.parse import urlencode

from devtools import api
from devtools.api import Object
from devtools.shell import DevError

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VERSIONS = {
    "v1": ("pods", "events", "configmaps", "secrets", "serviceaccounts", "services"),
    "apps/v1": ("deployments", "replicasets", "statefulsets", "daemonsets"),
    "batch/v1": ("jobs",),
    "policy/v1": ("poddisruptionbudgets",),
    "rbac.authorization.k8s.io/v1": ("roles", "rolebindings"),
    "coordination.k8s.io/v1": ("leases",),
    "podshed.dev/v1alpha1": ("resourceactions", "podrecords"),
    "argoproj.io/v1alpha1": ("applications",),
}
_ROOTS = {
    plural: f"/{'apis' if '/' in version else 'api'}/{version}"
    for version, plurals in _VERSIONS.items()
    for plural in plurals
}


def knows(kind: str) -> bool:
    """A kind is spelled as for kubectl, such as Pod, pod or pods."""
    return _plural(kind) in _ROOTS


def get(namespace: str, kind: str, name: str) -> Object | None:
    found = _read(f"{_path(namespace, kind)}/{name}")
    return found and _as_kubectl_shows(found, found)


def listing(namespace: str, kind: str, selector: str = "") -> list[Object]:
    found = _read(f"{_path(namespace, kind)}?{urlencode({'labelSelector': selector})}")
    if found is None:
        raise DevError(f"the cluster has no {kind}")
    return [_as_kubectl_shows(item, found) for item in found["items"]]


def create(namespace: str, manifest: Object) -> bool:
    """Make the object as kubectl apply would. Says no, and changes nothing, if it exists."""
    metadata = manifest["metadata"]
    annotations = {**metadata.get("annotations", {}), _LAST_APPLIED: json.dumps(manifest)}
    body = {**manifest, "metadata": {**metadata, "annotations": annotations}}
    path = _path(metadata.get("namespace", namespace), manifest["kind"])
    return api.request("POST", f"{path}?fieldValidation=Strict", body, none_on=[409]) is not None


def _plural(kind: str) -> str:
    return kind.lower().removesuffix("s") + "s"


def _path(namespace: str, kind: str) -> str:
    return f"{_ROOTS[_plural(kind)]}/namespaces/{namespace}/{_plural(kind)}"


def _as_kubectl_shows(item: Object, answer: Object) -> Object:
    item["metadata"].pop("managedFields", None)
    return {"apiVersion": answer["apiVersion"], "kind": answer["kind"].removesuffix("List"), **item}


def _read(path: str) -> Object | None:
    return api.request("GET", path, none_on=[404])
