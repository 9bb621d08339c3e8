"""The one way to build a single-use pod: it passes restricted Pod Security and gets nothing by default."""

from collections.abc import Mapping, Sequence

from podshed.kube.objects import Json

NOBODY = 65534
# Where podshed's own image keeps its busybox, and where other images do.
BUSYBOX_PATH = {"name": "PATH", "value": "/usr/local/libexec/podshed:/bin:/usr/bin"}

NO_MESH_LABELS = {
    "sidecar.istio.io/inject": "false",
    "istio.io/dataplane-mode": "none",
    "kuma.io/sidecar-injection": "disabled",
}
NO_MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"}


def locked_container(name: str, image: str, *, read_only_root: bool = True, **fields: object) -> Json:
    """`fields` are further fields of the container, spelled as in Kubernetes."""
    return {
        "name": name,
        "image": image,
        **fields,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": read_only_root,
        },
    }


def locked_pod(
    metadata: Mapping[str, object],
    containers: Sequence[Json],
    *,
    labels: Mapping[str, str],
    annotations: Mapping[str, str] | None = None,
    user: int = NOBODY,
    group: int = NOBODY,
    service_account: str | None = None,
    **spec: object,
) -> Json:
    """The pod has a token only if `service_account` is given. `spec` holds further fields of its spec."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            **metadata,
            "labels": {**labels, **NO_MESH_LABELS},
            "annotations": {**(annotations or {}), **NO_MESH_ANNOTATIONS},
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": service_account is not None,
            **({"serviceAccountName": service_account} if service_account else {}),
            **spec,
            "containers": list(containers),
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": user != 0,
                "runAsUser": user,
                "runAsGroup": group,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    }
