"""Serving an aiohttp application for as long as a task runs."""

import asyncio
import ssl
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from podshed.errors import PodshedError


@web.middleware
async def close_connection(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The API server goes on using an open connection after its pod has frozen and left the Service."""
    try:
        response = await handler(request)
    except web.HTTPException as error:
        error.force_close()
        raise
    response.force_close()
    return response


async def listen(
    app: web.Application,
    port: int,
    tls: ssl.SSLContext | None = None,
    *,
    on_start: Callable[[], None] = lambda: None,
) -> None:
    """On cancellation, requests in flight get a few seconds to finish."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=10)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port, ssl_context=tls, backlog=1024).start()
        except OSError as error:
            raise PodshedError(f"can't listen on port {port}: {error.strerror}") from error
        on_start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
