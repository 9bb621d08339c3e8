"""A second mutating webhook that does what Istio's does without native sidecars.

It appends an init container and a proxy that never exits, and routes every HTTP probe through the proxy.
"""

import base64
import json
from contextlib import contextmanager

from tests.cluster.harness import build, rules, wait_until

PROXY_PORT = 15020
_PROXY = f"trap 'echo mesh stopped; exit' TERM; httpd -f -p {PROXY_PORT} -h /etc & wait"


def _inject(pod):
    for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]:
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            if "httpGet" in container.get(kind, {}):
                container[kind]["httpGet"] = {"port": PROXY_PORT, "path": "/hostname"}
    unprivileged = {"securityContext": {"runAsUser": 1337}}
    build.container("mesh-init", "true", init=True, **unprivileged)(pod)
    build.container("mesh-proxy", _PROXY, **unprivileged)(pod)
    return [{"op": "replace", "path": "/spec", "value": pod["spec"]}]


def _answer(request):
    patch = base64.b64encode(json.dumps(_inject(request["object"])).encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch}


@contextmanager
def injecting(cluster, *, first):
    # Webhooks are called in the order of their configurations' names.
    name = f"{'a' if first else 'z'}-mesh-{cluster.namespace}"
    hook = {"name": "injector.mesh.example", "rules": [rules.on_pods("CREATE")]}
    with rules.webhook(cluster, "MutatingWebhookConfiguration", name, hook, _answer):
        wait_until(lambda: "mesh-proxy" in json.dumps(admitted(cluster, build.pod("probe"))))
        yield


def admitted(cluster, pod):
    """The pod as it would be created."""
    flags = ("--dry-run=server", "--output=json", "--filename=-")
    return json.loads(cluster.kubectl("create", *flags, stdin=json.dumps(pod)).stdout)
