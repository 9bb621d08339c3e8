"""Running several coroutines, so that none outlives its caller."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from podshed.errors import PodshedError

T = TypeVar("T")
Job = Coroutine[Any, Any, None]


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


def start_among(tasks: set[asyncio.Task[None]], job: Job) -> None:
    """The set holds the task until it ends: the event loop alone would let it be collected."""
    task = asyncio.create_task(job)
    tasks.add(task)
    task.add_done_callback(tasks.discard)


@asynccontextmanager
async def in_background(jobs: Iterable[Coroutine[Any, Any, T]]) -> AsyncIterator[list[asyncio.Task[T]]]:
    """Whatever is still running at the end of the block is cancelled."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def first_of(*jobs: Coroutine[Any, Any, T]) -> T:
    """The outcome of whichever ends first."""
    async with in_background(jobs) as tasks:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
