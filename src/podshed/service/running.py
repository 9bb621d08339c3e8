"""A process's life: it runs until it is told to stop, or until one of its tasks fails."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import structlog

from podshed import __version__
from podshed.errors import PodshedError
from podshed.service.logs import log_as_json

Job = Coroutine[Any, Any, None]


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


async def together(*jobs: Job) -> None:
    """Run all the jobs. If one fails, the others are cancelled."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        if isinstance(first := failures.exceptions[0], PodshedError):
            raise first from None
        raise
