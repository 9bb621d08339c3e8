"""Serving an aiohttp application for as long as a task runs."""

import asyncio
import ssl

from aiohttp import web

from podshed.errors import PodshedError


async def listen(app: web.Application, port: int, tls: ssl.SSLContext | None = None) -> None:
    """On cancellation, requests in flight get a few seconds to finish."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=10)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port, ssl_context=tls, backlog=1024).start()
        except OSError as error:
            raise PodshedError(f"can't listen on port {port}: {error.strerror}") from error
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
