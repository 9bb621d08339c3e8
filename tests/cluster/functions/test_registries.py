"""Images that take more than an anonymous request for one manifest."""

import base64
import hashlib
import json
import os
import threading
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.cluster.functions.rig import at_once, fails_with, once
from tests.cluster.harness import NODE_IP, REGISTRY, busybox_files, push_image, run, wait_until

PRIVATE = f"{NODE_IP}:5001"
LOGIN = base64.b64encode(b"robot:hunter2").decode()


def ask_registry(method, path, headers, body=None):
    connection = HTTPConnection(REGISTRY, timeout=60)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.headers, response.read()
    connection.close()
    return answer


class TokenGate(BaseHTTPRequestHandler):
    """Token authentication in front of the cluster's registry."""

    def do_GET(self):
        authorization = self.headers["Authorization"]
        if self.path.startswith("/token"):
            self.answer(
                *((200, {}, b'{"token": "t"}') if authorization == f"Basic {LOGIN}" else (401, {}, b""))
            )
        elif authorization == "Bearer t":
            self.answer(*ask_registry(self.command, self.path, {"Accept": self.headers["Accept"] or "*/*"}))
        else:
            self.answer(
                401, {"WWW-Authenticate": f'Bearer realm="http://{PRIVATE}/token",service="gate"'}, b""
            )

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):  # containerd tries OAuth first
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(404, {}, b"")

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def test_a_private_image_runs_by_pull_secret_or_by_a_lent_login_and_not_without(cluster, tmp_path):
    gate = cluster.cleanup.enter_context(ThreadingHTTPServer((NODE_IP, 5001), TokenGate))
    threading.Thread(target=gate.serve_forever, daemon=True).start()
    cluster.cleanup.callback(gate.shutdown)
    cluster.kubectl(
        *("create", "secret", "docker-registry", "login", f"--docker-server={PRIVATE}"),
        *("--docker-username=robot", "--docker-password=hunter2"),
    )
    helper = tmp_path / "docker-credential-test"
    helper.write_text("""#!/bin/sh\necho '{"Username": "robot", "Secret": "hunter2"}'\n""")
    helper.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {PRIVATE: "test"}}))

    def call(name, *flags, docker_config=tmp_path / "none"):
        image = push_image(f"{cluster.namespace}/{name}", busybox_files(), {"Cmd": ["/bin/echo", name]})
        env = {"DOCKER_CONFIG": docker_config, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        flags = ["--insecure-registry", PRIVATE, *flags]
        return once(cluster, image.replace(REGISTRY, PRIVATE), flags=flags, env=env)

    by_secret, lent, not_lent, anonymous = at_once(
        partial(call, "secret", "--pull-secret=login"),
        partial(call, "lent", "--lend-credentials", docker_config=tmp_path),
        partial(call, "kept", docker_config=tmp_path),
        partial(call, "anonymous"),
    )
    assert (by_secret.stdout, by_secret.stderr) == (b"secret\n", b"")
    assert (lent.stdout, lent.stderr) == (b"lent\n", b"")
    fails_with(not_lent, "the node can't pull", "--lend-credentials")
    fails_with(anonymous, "refused the pull (401)", "--pull-secret")
    wait_until(lambda: [secret["metadata"]["name"] for secret in cluster.list("secrets")] == ["login"])


def test_an_index_runs_the_entrypoint_of_the_nodes_platform(cluster):
    repository = f"{cluster.namespace}/index"
    own = run("dpkg", "--print-architecture").stdout.strip()
    entries = []
    for architecture in ("s390x", own):
        push_image(f"{repository}:{architecture}", busybox_files(), {"Cmd": ["/bin/echo", architecture]})
        accept = (
            "application/vnd.docker.distribution.manifest.v2+json,application/vnd.oci.image.manifest.v1+json"
        )
        _, headers, body = ask_registry(
            "GET", f"/v2/{repository}/manifests/{architecture}", {"Accept": accept}
        )
        entries.append(
            {
                "mediaType": headers["Content-Type"],
                "digest": f"sha256:{hashlib.sha256(body).hexdigest()}",
                "size": len(body),
                "platform": {"os": "linux", "architecture": architecture},
            }
        )
    kind = "application/vnd.oci.image.index.v1+json"
    index = json.dumps({"schemaVersion": 2, "mediaType": kind, "manifests": entries})
    assert ask_registry("PUT", f"/v2/{repository}/manifests/1", {"Content-Type": kind}, index)[0] == 201
    done = once(cluster, f"{REGISTRY}/{repository}:1")
    assert (done.stdout, done.stderr) == (f"{own}\n".encode(), b"")
