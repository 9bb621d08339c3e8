"""Where each kind of object lives on the API server."""

import re
from typing import NamedTuple
from urllib.parse import quote

from podshed.errors import PodshedError


class Resource(NamedTuple):
    api_version: str
    plural: str
    kind: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str = "") -> str:
        parts = ["/apis" if self.group else "/api", self.api_version]
        if self.namespaced and namespace:
            parts += ["namespaces", _segment(namespace)]
        parts.append(self.plural)
        if name is not None:
            parts.append(_segment(name))
        if subresource:
            parts.append(subresource)
        return "/".join(parts)


def named(name: str) -> str:
    """The field selector for one object."""
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def could_be_name(text: str) -> bool:
    """Of a pod or a namespace."""
    return re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", text) is not None


def _segment(name: str) -> str:
    """An empty or dotted name would address the whole collection, or another one."""
    if name in ("", ".", "..") or "/" in name:
        raise PodshedError(f"{name!r} can't be the name of a Kubernetes object")
    return quote(name, safe=":")


PODS = Resource("v1", "pods", "Pod")
NODES = Resource("v1", "nodes", "Node", namespaced=False)
NAMESPACES = Resource("v1", "namespaces", "Namespace", namespaced=False)
EVENTS = Resource("v1", "events", "Event")
SERVICES = Resource("v1", "services", "Service")
SECRETS = Resource("v1", "secrets", "Secret")
CONFIG_MAPS = Resource("v1", "configmaps", "ConfigMap")
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts", "ServiceAccount")
VOLUME_CLAIMS = Resource("v1", "persistentvolumeclaims", "PersistentVolumeClaim")
REPLICATION_CONTROLLERS = Resource("v1", "replicationcontrollers", "ReplicationController")
DEPLOYMENTS = Resource("apps/v1", "deployments", "Deployment")
REPLICA_SETS = Resource("apps/v1", "replicasets", "ReplicaSet")
STATEFUL_SETS = Resource("apps/v1", "statefulsets", "StatefulSet")
DAEMON_SETS = Resource("apps/v1", "daemonsets", "DaemonSet")
JOBS = Resource("batch/v1", "jobs", "Job")
LEASES = Resource("coordination.k8s.io/v1", "leases", "Lease")

_ADMISSION = "admissionregistration.k8s.io/v1"
VALIDATING_WEBHOOKS = Resource(
    _ADMISSION, "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", namespaced=False
)
MUTATING_WEBHOOKS = Resource(
    _ADMISSION, "mutatingwebhookconfigurations", "MutatingWebhookConfiguration", namespaced=False
)
SELF_SUBJECT_REVIEWS = Resource(
    "authentication.k8s.io/v1", "selfsubjectreviews", "SelfSubjectReview", namespaced=False
)
