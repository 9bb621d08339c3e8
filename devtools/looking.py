"""Reads objects as kubectl get shows them, but cheaply: waiting means reading often."""

from urllib.parse import urlencode

from devtools import api
from devtools.api import Object
from devtools.shell import DevError

_VERSIONS = {
    "v1": ("pods", "events", "configmaps", "secrets"),
    "apps/v1": ("deployments", "replicasets"),
    "batch/v1": ("jobs",),
    "coordination.k8s.io/v1": ("leases",),
    "podshed.dev/v1alpha1": ("resourceactions",),
    "argoproj.io/v1alpha1": ("applications",),
}
_ROOTS = {
    plural: f"/{'apis' if '/' in version else 'api'}/{version}"
    for version, plurals in _VERSIONS.items()
    for plural in plurals
}


def knows(kind: str) -> bool:
    """A kind is spelled as for kubectl, such as pod or pods."""
    return _plural(kind) in _ROOTS


def get(namespace: str, kind: str, name: str) -> Object | None:
    found = _read(f"{_path(namespace, kind)}/{name}")
    return found and _as_kubectl_shows(found, found)


def listing(namespace: str, kind: str, selector: str = "") -> list[Object]:
    found = _read(f"{_path(namespace, kind)}?{urlencode({'labelSelector': selector})}")
    if found is None:
        raise DevError(f"the cluster has no {kind}")
    return [_as_kubectl_shows(item, found) for item in found["items"]]


def _plural(kind: str) -> str:
    return kind.removesuffix("s") + "s"


def _path(namespace: str, kind: str) -> str:
    return f"{_ROOTS[_plural(kind)]}/namespaces/{namespace}/{_plural(kind)}"


def _as_kubectl_shows(item: Object, answer: Object) -> Object:
    item["metadata"].pop("managedFields", None)
    return {"apiVersion": answer["apiVersion"], "kind": answer["kind"].removesuffix("List"), **item}


def _read(path: str) -> Object | None:
    return api.request("GET", path, none_on=[404])
