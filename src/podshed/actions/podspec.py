"""The executor's pod. The chart's policy podshed-actions-pods admits this shape and no other."""

from podshed.actions.spec import ActionOutline, PodSettings, reference_to
from podshed.kube.config import ACCOUNT_FOLDER
from podshed.kube.objects import Json
from podshed.kube.podsecurity import locked_container, locked_pod

ACTION_LABEL = "action.podshed.dev/uid"
PERFORMED_PORT = 8099
RESULT_PATH = "/dev/termination-log"

_USER = 65532
# Spelled out, not mounted by Kubernetes under a random name, so that the policy can compare it whole.
_TOKEN_VOLUME = {
    "name": "token",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {
                "downwardAPI": {
                    "items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]
                }
            },
        ]
    },
}


def pod_name(uid: str) -> str:
    """One name per action, so the API server itself refuses a second pod."""
    return f"podshed-action-{uid}"


def executor_pod(action: ActionOutline, image: str, pull_policy: str, defaults: PodSettings) -> Json:
    metadata, spec = action.metadata, action.spec
    container = locked_container(
        "executor",
        image,
        imagePullPolicy=pull_policy,
        command=["podshed", "action", "run"],
        args=["--name", metadata.name, "--uid", metadata.uid, "--account", spec.service_account_name],
        resources=_resources(defaults, spec),
        volumeMounts=[{"name": "token", "mountPath": str(ACCOUNT_FOLDER), "readOnly": True}],
        terminationMessagePath=RESULT_PATH,
        startupProbe={
            "tcpSocket": {"port": PERFORMED_PORT},
            "periodSeconds": 1,
            "failureThreshold": 2**31 - 1,
        },
    )
    return locked_pod(
        {"name": pod_name(metadata.uid), "ownerReferences": [{**reference_to(metadata), "controller": True}]},
        [container],
        labels={
            "app.kubernetes.io/name": "podshed",
            "app.kubernetes.io/component": "executor",
            ACTION_LABEL: metadata.uid,
        },
        user=_USER,
        group=_USER,
        service_account=spec.service_account_name,
        automountServiceAccountToken=False,
        volumes=[_TOKEN_VOLUME],
        restartPolicy="OnFailure",
        terminationGracePeriodSeconds=2,
        nodeSelector=defaults.node_selector | spec.node_selector,
        tolerations=[*defaults.tolerations, *spec.tolerations],
    )


def _resources(defaults: PodSettings, own: PodSettings) -> Json:
    """An action that names a resource sets it alone: its request might exceed the chart's limit."""
    named = {name for amounts in own.resources.values() for name in amounts}
    return {
        side: {name: amount for name, amount in defaults.resources.get(side, {}).items() if name not in named}
        | own.resources.get(side, {})
        for side in ("requests", "limits")
    }
