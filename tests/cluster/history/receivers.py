"""A receiver of notifications, on the node's address."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cloudevents.core.bindings.http import HTTPMessage, from_http_event

from tests.cluster.harness import NODE_IP

SECRET_PATH = "/services/T0/s3cr3t-t0ken"


class Receiver:
    def __init__(self):
        self.status, self.url, self.accepted, self.refused = 200, "", [], []

    def texts(self):
        return [json.loads(message.body)["text"] for message in self.accepted]

    def events(self, cluster=None, messages=None):
        """As the official SDK reads them."""
        events = map(from_http_event, list(self.accepted if messages is None else messages))
        return [
            each
            for each in events
            if cluster is None or each.get_data().get("namespace") == cluster.namespace
        ]

    def types(self, cluster):
        return [event.get_type().removeprefix("dev.podshed.") for event in self.events(cluster)]


@contextmanager
def receiving(installation, secret):
    """Its address is in a Secret of that name."""
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = HTTPMessage(dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
            status = receiver.status if self.path == SECRET_PATH else 404
            (receiver.accepted if status == 200 else receiver.refused).append(message)
            self.send_response(status)
            self.send_header("Retry-After", "1")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((NODE_IP, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        receiver.url = f"http://{NODE_IP}:{server.server_port}{SECRET_PATH}"
        metadata = {"name": secret}
        installation.apply(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": metadata,
                "stringData": {"url": receiver.url + "\r\n"},
            }
        )
        try:
            yield receiver
        finally:
            installation.kubectl("delete", "secret", secret, check=False)
            server.shutdown()
