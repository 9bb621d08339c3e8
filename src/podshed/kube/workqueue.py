"""The one work queue: a key is handled by one worker at a time, and again if it was added meanwhile."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from podshed.errors import PodshedError
from podshed.kube.backoff import backoff
from podshed.kube.client import KubeError

Key = TypeVar("Key", bound=Hashable)

log = structlog.get_logger()


class WorkQueue(Generic[Key]):
    """`handle` returns the seconds until it wants the key again, or None. If it raises, it is retried.

    After an error with a `retry_after` the key rests for that long, even if it is added meanwhile.
    """

    def __init__(self, handle: Callable[[Key], Awaitable[float | None]], *, workers: int = 8) -> None:
        self._handle, self._workers = handle, workers
        self._line: deque[Key] = deque()
        self._wanted: set[Key] = set()
        self._running: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}
        self._has_work = asyncio.Event()

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key, *, urgent: bool = False) -> None:
        """An urgent key goes to the front, so that a backlog doesn't delay it."""
        if key not in self._running and (urgent or key not in self._wanted):
            (self._line.appendleft if urgent else self._line.append)(key)
            self._has_work.set()
        self._wanted.add(key)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._workers):
                    workers.create_task(self._work())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            while not self._line:
                self._has_work.clear()
                await self._has_work.wait()
            key = self._line.popleft()
            if key not in self._wanted or key in self._running:
                continue  # its urgent twin went first
            self._wanted.remove(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            self._running.add(key)
            delay, rest = await self._attempt(key)
            if rest:  # it counts as running meanwhile, but takes up no worker
                self._timers[key] = asyncio.get_running_loop().call_later(rest, self._finish, key, delay)
            else:
                self._finish(key, delay)
            await asyncio.sleep(0)  # a backlog that needs no I/O must not starve watches and the Lease

    def _finish(self, key: Key, delay: float | None) -> None:
        self._running.remove(key)
        if key in self._wanted:
            self.add(key, urgent=True)
        elif delay is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    async def _attempt(self, key: Key) -> tuple[float | None, float | None]:
        """The delay that an `add` cuts short, and the rest before it, which nothing does."""
        try:
            delay = await self._handle(key)
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            unexpected = not isinstance(error, PodshedError)
            log.warning("will try again", key=str(key), error=str(error), exc_info=unexpected)
            rest = error.retry_after if isinstance(error, KubeError) else None
            return backoff(failures - 1, first=0.25, longest=60), rest
        self._failures.pop(key, None)
        return delay, None
