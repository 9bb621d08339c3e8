"""Web servers for charts and bases."""

import ssl
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.cluster.harness import run


def start_site(cleanup, folders, handler=SimpleHTTPRequestHandler, tls=False, host="127.0.0.1"):
    """Serves a new folder, and notes each path that is asked for."""
    folder = folders.mktemp("served")
    site = SimpleNamespace(folder=folder, asked=[], certificate=folder / "certificate.pem")

    class Noting(handler):
        def log_request(self, *_):
            site.asked.append(self.path)

    server = cleanup.enter_context(ThreadingHTTPServer((host, 0), partial(Noting, directory=folder)))
    if tls:
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{host}"
        run("openssl", *request.split(), "-keyout", folder / "key.pem", "-out", site.certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(site.certificate, folder / "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    cleanup.callback(server.shutdown)
    site.port = server.server_port
    site.url = f"{'https' if tls else 'http'}://{host}:{site.port}"
    return site
