"""A second mutating webhook that does what Istio's does without native sidecars.

It appends an init container and a proxy that never exits, and routes every HTTP probe through the proxy.
"""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.cluster.harness import build, run, wait_until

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


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = base64.b64encode(json.dumps(_inject(request["object"])).encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps({**review, "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def injecting(cluster, folder, *, first):
    certificate, key = folder / "injector.crt", folder / "injector.key"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=injector"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", *request.split(), *names, "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # Webhooks are called in the order of their configurations' names.
        name = f"{'a' if first else 'z'}-mesh-{cluster.namespace}"
        webhook = {
            "name": "injector.mesh.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            },
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        try:
            cluster.apply({**kind, "metadata": {"name": name}, "webhooks": [webhook]})
            wait_until(lambda: "mesh-proxy" in json.dumps(admitted(cluster, build.pod("probe"))))
            yield
        finally:
            cluster.kubectl("delete", "mutatingwebhookconfiguration", name, check=False)
            server.shutdown()


def admitted(cluster, pod):
    """The pod as it would be created."""
    flags = ("--dry-run=server", "--output=json", "--filename=-")
    return json.loads(cluster.kubectl("create", *flags, stdin=json.dumps(pod)).stdout)
