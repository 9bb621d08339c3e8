"""Telling the API server from anybody else who can reach the webhooks, and so could make up a session.

By default the API server shows a webhook no credentials. So the chart ends each webhook's path in a key,
which the recorder reads from the same configuration. A client certificate, if one is set up, is checked too.
"""

import hmac
from collections.abc import Callable, Iterable

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter

from podshed.installation import WEBHOOK_KEY, webhook_key

_REFUSED = Counter(
    "podshed_webhook_callers_refused",
    "Webhook calls that lacked the API server's key or certificate.",
    ["lacking"],
)
_NO_KEY, _NO_CERTIFICATE = _REFUSED.labels("key"), _REFUSED.labels("certificate")


class WebhookAuth:
    """`paths` gives the paths that podshed's webhook configurations name at present."""

    def __init__(self, paths: Callable[[], Iterable[str]], *, need_certificate: bool = False) -> None:
        self._paths, self._need_certificate = paths, need_certificate

    def add_webhook(self, app: web.Application, path: str, handler: Handler) -> None:
        async def guarded(request: web.Request) -> web.StreamResponse:
            self._check(request)
            return await handler(request)

        app.router.add_post(path, guarded)
        app.router.add_post(f"{path}/{{key:{WEBHOOK_KEY}}}", guarded)

    def _check(self, request: web.Request) -> None:
        # A certificate that the client CA hasn't signed has already failed the handshake.
        if self._need_certificate and not request.get_extra_info("peercert"):
            _NO_CERTIFICATE.inc()
            raise web.HTTPForbidden(text="a webhook call needs the API server's client certificate\n")
        given = request.match_info.get("key", "")
        if not any(hmac.compare_digest(given, webhook_key(path)) for path in self._paths()):
            _NO_KEY.inc()
            raise web.HTTPForbidden(text="a webhook call needs the key in podshed's webhook configuration\n")
