"""A process's life: it runs until it is told to stop, or until one of its tasks fails."""

import asyncio
import signal
from contextlib import suppress

import structlog

from podshed import __version__
from podshed.service.logs import log_as_json
from podshed.service.tasks import Job


def run_service(main: Job, *, drain_seconds: float = 0) -> None:
    """SIGTERM cancels `main`, after `drain_seconds` in which a Service's clients learn to go elsewhere."""
    log_as_json()
    structlog.get_logger().info("starting", version=__version__)
    asyncio.run(_until_signalled(main, drain_seconds))


async def _until_signalled(main: Job, drain_seconds: float) -> None:
    loop = asyncio.get_running_loop()
    task = loop.create_task(main)

    def stop() -> None:
        if not task.cancelling():  # a second cancellation would cut the clean-up short
            task.cancel()

    loop.add_signal_handler(signal.SIGTERM, loop.call_later, drain_seconds, stop)
    loop.add_signal_handler(signal.SIGINT, stop)
    with suppress(asyncio.CancelledError):
        await task
