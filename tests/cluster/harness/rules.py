"""Other people's admission rules, each in force in one test's namespace for the length of a block."""

import base64
import json
import ssl
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.cluster.harness.commands import run

API_VERSION = "admissionregistration.k8s.io/v1"


def on_pods(*operations):
    return {"apiGroups": [""], "apiVersions": ["v1"], "operations": [*operations], "resources": ["pods"]}


def _only_in(cluster):
    return {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}


@contextmanager
def policy(cluster, expression, message, **fields):
    """A ValidatingAdmissionPolicy on updates of pods. It takes a moment to come into force, and to leave."""
    head = {"apiVersion": API_VERSION, "metadata": {"name": cluster.namespace}}
    rule = {
        "matchConstraints": {"resourceRules": [on_pods("UPDATE")], "namespaceSelector": _only_in(cluster)},
        "validations": [{"expression": expression, "message": message}],
        **fields,
    }
    binding = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    try:
        cluster.apply(
            {**head, "kind": "ValidatingAdmissionPolicy", "spec": rule},
            {**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        )
        yield
    finally:
        kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
        cluster.kubectl("delete", kinds, cluster.namespace, check=False)


@contextmanager
def webhook(cluster, kind, name, hook, answer):
    """A real webhook on loopback. `answer` takes the request, and gives the response's fields."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            body = json.dumps({**review, "response": {"uid": request["uid"], **answer(request)}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    context, certificate = _self_signed()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        usual = {
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": _only_in(cluster),
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/secret-path",
                "caBundle": base64.b64encode(certificate).decode(),
            },
        }
        try:
            cluster.apply(
                {
                    "apiVersion": API_VERSION,
                    "kind": kind,
                    "metadata": {"name": name},
                    "webhooks": [usual | hook],
                }
            )
            yield
        finally:
            cluster.kubectl("delete", kind, name, check=False)
            server.shutdown()


def _self_signed():
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = Path(folder, "tls.crt"), Path(folder, "tls.key")
        request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=webhook"
        names = ("-addext", "subjectAltName=IP:127.0.0.1")
        run("openssl", *request.split(), *names, "-keyout", key, "-out", certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context, certificate.read_bytes()
