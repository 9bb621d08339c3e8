"""/healthz, /readyz and /metrics."""

from collections.abc import Callable

import prometheus_client
from aiohttp import web

from podshed.service.server import listen

_BODY_LIMIT = 1024

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


async def serve_probes(port: int, ready: Callable[[], bool] = lambda: True) -> None:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if ready() else web.Response(status=503, text="not ready\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application(client_max_size=_BODY_LIMIT)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    await listen(app, port)
