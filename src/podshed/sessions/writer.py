"""Changing a pod's marks from many requests at once.

Each write is conditional on the version that was read, so replicas and the evicter can't undo each other.
Changes that arrive during a write share the next one: a burst costs a few patches, not a storm of conflicts.
"""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from cachetools import TTLCache

from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, Client
from podshed.kube.denials import is_denial
from podshed.kube.events import Events
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS
from podshed.marks.pod import Marks, marks_patch, read_marks
from podshed.marks.summary import fold
from podshed.service.tasks import start_among
from podshed.sessions.reports import report_sessions

Change: TypeAlias = Callable[[Pod, Marks], Marks]

_WRITES_AT_ONCE = 32
_GUESSES, _GUESS_SECONDS = 256, 1


@dataclass(frozen=True)
class _Waiter:
    change: Change
    result: asyncio.Future[Marks | None]


class MarkWriter:
    def __init__(self, client: Client, events: Events, clock: Clock = SYSTEM_CLOCK) -> None:
        self._client, self._events = client, events
        self._waiting: dict[tuple[str, str], list[_Waiter]] = {}
        # Execs come in runs, from scripts and `kubectl cp`. The next one can skip its read.
        self._just_written = TTLCache[tuple[str, str], Pod](_GUESSES, _GUESS_SECONDS, clock.monotonic)
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(_WRITES_AT_ONCE)

    async def update(self, namespace: str, name: str, change: Change) -> Marks | None:
        """Return what `change` returned, once it is stored, or None if there is no such pod.

        `change` may be called again after a conflict. What it raises is raised here. Set your own time-out.
        """
        waiter = _Waiter(change, asyncio.get_running_loop().create_future())
        if (namespace, name) not in self._waiting:
            self._waiting[namespace, name] = []
            start_among(self._tasks, self._serve(namespace, name))
        self._waiting[namespace, name].append(waiter)
        return await waiter.result

    async def _serve(self, namespace: str, name: str) -> None:
        waiting = self._waiting[namespace, name]
        try:
            while waiting:
                try:
                    async with self._slots:
                        await self._write(namespace, name, waiting)
                except Exception as error:
                    if (seconds := retry_delay(error)) is not None:
                        await asyncio.sleep(seconds)
                    else:
                        for waiter in waiting:
                            _settle(waiter, error)
                waiting[:] = [waiter for waiter in waiting if not waiter.result.done()]
        finally:
            del self._waiting[namespace, name]

    async def _write(self, namespace: str, name: str, waiting: list[_Waiter]) -> None:
        # Only those who came before the read may be answered from it: it might predate the others' pod.
        batch = list(waiting)
        guess = self._just_written.pop((namespace, name), None)
        # A `Retry-After` is waited out by the caller, which holds no slot meanwhile.
        pod = guess or await self._client.find(PODS, namespace, name, into=Pod, patience=0)
        if pod is None:
            for waiter in batch:
                _settle(waiter, None)
            return
        before = marks = read_marks(pod.metadata)
        outcomes: list[tuple[_Waiter, Marks | Exception]] = []
        for waiter in batch:
            try:
                if not waiter.result.done():  # else its request has timed out
                    marks = waiter.change(pod, marks)
                    outcomes.append((waiter, marks))
            except Exception as error:
                outcomes.append((waiter, error))
        if marks != before and (patch := marks_patch(pod.metadata, fold(marks).with_origin(pod.metadata))):
            self._just_written[namespace, name] = await self._client.patch(
                PODS, namespace, name, patch, into=Pod
            )
        elif guess:
            return  # only a write confirms a guess, so the next round reads
        report_sessions(self._events, pod.metadata, before, marks)
        for waiter, outcome in outcomes:
            _settle(waiter, outcome)


def retry_delay(error: Exception) -> float | None:
    """None if another try would fare no better."""
    if not isinstance(error, ApiError) or is_denial(error):
        return None
    if error.status == 429 or error.retry_after is not None:
        return (error.retry_after or 0) + random.uniform(0, 0.5)
    return random.uniform(0, 0.02) if error.status in (404, 409) else None


def _settle(waiter: _Waiter, outcome: Marks | Exception | None) -> None:
    if waiter.result.done():
        return
    if isinstance(outcome, Exception):
        waiter.result.set_exception(outcome)
    else:
        waiter.result.set_result(outcome)
