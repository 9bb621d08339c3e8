import asyncio
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from structlog.testing import capture_logs

from podshed.errors import PodshedError
from podshed.kube.workqueue import WorkQueue
from podshed.service.tasks import in_background


async def handled(handle, count, fill, workers=1):
    """The keys of the first `count` calls."""
    calls = asyncio.Queue()

    async def note(key):
        calls.put_nowait(key)
        return await handle(queue, key)

    queue = WorkQueue(note, workers=workers)
    fill(queue)
    running = asyncio.create_task(queue.run())
    try:
        return [await calls.get() for _ in range(count)]
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_a_key_waits_once_and_an_urgent_one_goes_first():
    async def nothing(*_):
        return None

    def fill(queue):
        for key in "abac":
            queue.add(key)
        queue.add("c", urgent=True)
        queue.add("d")

    assert await handled(nothing, 4, fill) == list("cabd")


async def test_a_key_that_is_added_while_it_runs_runs_again_but_never_twice_at_once():
    overlaps, inside = [], []

    async def handle(queue, key):
        overlaps.append(bool(inside))
        inside.append(key)
        queue.add(key, urgent=True)
        for _ in range(5):
            await asyncio.sleep(0)
        inside.pop()

    await handled(handle, 3, lambda queue: queue.add("a"), workers=4)
    assert overlaps == [False] * 3


@asynccontextmanager
async def scripted(clock, *outcomes):
    """A queue with one key, whose handler gives these outcomes in turn. Yields it and the times of calls."""
    times, left = [], list(outcomes)

    async def handle(_):
        times.append(clock.monotonic())
        if isinstance(outcome := left.pop(0) if left else None, Exception):
            raise outcome
        return outcome

    queue = WorkQueue(handle)
    queue.add("a")
    async with in_background([queue.run()]):
        yield queue, times


async def test_a_delay_is_kept_unless_the_key_is_added_before_then(clock):
    async with scripted(clock, 30, 30) as (queue, times):
        await clock.advance(40)
        queue.add("a")
        await clock.advance(600)
    assert times == [0, 30, 40]


async def test_failures_are_retried_ever_more_slowly_up_to_a_minute_and_a_success_resets_that(clock):
    error = PodshedError("no")
    async with scripted(clock, *[error] * 12, 5, error) as (_, times):
        await clock.advance(3600)
    *failed, after_success, after_new_failure = (later - earlier for earlier, later in pairwise(times))
    assert len(failed) == 12
    assert all(min(0.25 * 2**n, 60) / 2 <= gap <= min(0.25 * 2**n, 60) for n, gap in enumerate(failed))
    assert (after_success, after_new_failure <= 0.25) == (pytest.approx(5), True)


async def test_a_bug_in_one_pass_stops_no_worker_and_is_logged_with_its_traceback(clock):
    with capture_logs() as lines:
        async with scripted(clock, KeyError("a bug")) as (_, times):
            await clock.advance(1)
    assert (len(times), [line["exc_info"] for line in lines]) == (2, [True])


async def test_no_timer_outlives_the_queue(clock):
    async with scripted(clock, 30) as (queue, _):
        await clock.advance()
    await clock.advance(60)
    assert len(queue) == 0
