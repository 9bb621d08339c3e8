import ssl
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.cluster.harness import run


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a web server on loopback for a new folder, and notes each path that is asked for."""

    def start(handler=SimpleHTTPRequestHandler, tls=False):
        folder = tmp_path_factory.mktemp("served")
        site = SimpleNamespace(folder=folder, asked=[], certificate=folder / "certificate.pem")

        class Noting(handler):
            def log_request(self, *_):
                site.asked.append(self.path)

        server = cleanup.enter_context(
            ThreadingHTTPServer(("127.0.0.1", 0), partial(Noting, directory=folder))
        )
        if tls:
            request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
            run("openssl", *request.split(), "-keyout", folder / "key.pem", "-out", site.certificate)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(site.certificate, folder / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(server.shutdown)
        site.port = server.server_port
        site.url = f"{'https' if tls else 'http'}://127.0.0.1:{site.port}"
        return site

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def no_remote(tmp_path):
    (tmp_path / "no-remote.yaml").write_text("remote: false\n")
    return f"--policy={tmp_path / 'no-remote.yaml'}"
