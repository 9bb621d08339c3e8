import asyncio

from podshed.errors import PodshedError
from podshed.kube.workqueue import WorkQueue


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


async def test_a_failure_is_retried_and_a_delay_is_kept():
    outcomes = [PodshedError("no"), 0.01, None]

    async def handle(*_):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    assert await handled(handle, 3, lambda queue: queue.add("a")) == ["a"] * 3
