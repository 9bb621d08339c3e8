"""Hands each call a started, unused pod, and keeps spares of the shapes that are in demand."""

from __future__ import annotations

import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cachetools import TTLCache

from podshed.errors import PodshedError
from podshed.functions.broker.pod_manager import FunctionPod, PodManager
from podshed.functions.broker.podspec import Shape
from podshed.functions.broker.settings import Settings
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.service.tasks import is_set_within

PATIENCE_SECONDS = 5
# A quota is counted again, and a node's room freed, only some time after a pod has gone.
_RECOUNT_SECONDS = 20
_PAUSE_AFTER_FAILURE_SECONDS = 30
# A spare is replaced at this share of the time after which it would stop by itself.
_FRESHNESS = 0.9


@dataclass
class Progress:
    """How far a call has come, for the message if it times out."""

    doing: str = "looking up the image"
    pod: FunctionPod | None = None
    was_warm: bool = False

    def __str__(self) -> str:
        if self.pod is None or self.pod.is_running:
            return self.doing
        if self.pod.obstacle:
            return f"waiting, because {self.pod.obstacle}"
        if self.pod.created_at is None:
            return "queued behind other calls (see --max-pods)"
        return f"waiting for the pod {self.pod.name} to pull its images and start"


class Pool:
    def __init__(
        self, manager: PodManager, settings: Callable[[], Settings], clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.spares: list[FunctionPod] = []
        self._manager, self._settings, self._clock = manager, settings, clock
        self._wanted_until: dict[Shape, float] = {}
        """The most recently wanted shape is last."""
        self._paused = TTLCache[Shape, None](math.inf, _PAUSE_AFTER_FAILURE_SECONDS, clock.monotonic)
        self._in_use: dict[FunctionPod, float] = {}
        manager.on_change = self.tend

    @asynccontextmanager
    async def pod(
        self, shape: Shape, progress: Progress, *, fresh: bool = False
    ) -> AsyncIterator[FunctionPod]:
        """A pod that is running or about to, which is deleted afterwards whatever happens."""
        self._drop_stale()
        fitting = [] if fresh else [spare for spare in self.spares if spare.shape == shape]
        if pod := max(fitting, key=lambda spare: spare.is_running, default=None):
            self.spares.remove(pod)
        else:
            if sum(not other.released.is_set() for other in self._manager.pods.values()) >= self._max_pods:
                self._drop_a_spare()
            pod = self._manager.launch(shape)
        progress.pod, progress.was_warm = pod, pod.is_running
        self._in_use[pod] = self._clock.monotonic()
        try:
            await self._until_initialized(pod)
            yield pod
        finally:
            del self._in_use[pod]
            pod.released.set()

    def prepare(self, shapes: Iterable[Shape], asked_at: float) -> None:
        """Sees that there is a pod for each of these, as far as there is room."""
        self._drop_stale()
        # The first call may have overtaken the lookup of the others' images.
        overtaken = [pod for pod, taken_at in self._in_use.items() if taken_at >= asked_at]
        unneeded, missing = [*overtaken, *self.spares], []
        for shape in shapes:
            if found := next((pod for pod in unneeded if pod.shape == shape), None):
                unneeded.remove(found)
            else:
                missing.append(shape)
        evictable = [pod for pod in unneeded if pod not in overtaken]
        for shape in missing:
            if len(self._manager.pods) >= self._max_pods:
                if not evictable:
                    return
                self._drop([evictable.pop(0)])
            self.spares.append(self._manager.launch(shape))

    def want(self, shape: Shape, seconds: float) -> None:
        # Each pod of an image whose digest is unknown must pull for itself.
        if shape.pull_policy == "Always" or not self._settings().spares:
            return

        def is_outdated(other: Shape) -> bool:
            return other.asked == shape.asked and other.image != shape.image

        self._drop([spare for spare in self.spares if is_outdated(spare.shape)])
        until = max(self._wanted_until.pop(shape, 0), self._clock.monotonic() + seconds)
        self._wanted_until = {s: t for s, t in self._wanted_until.items() if not is_outdated(s)} | {
            shape: until
        }

    def tend(self) -> None:
        """Brings the spares into line with what is wanted. Calls come first."""
        self._drop_stale()
        now, each = self._clock.monotonic(), self._settings().spares
        current = [(shape, until) for shape, until in self._wanted_until.items() if until > now]
        self._wanted_until = dict(current[-math.ceil(self._max_pods / max(each, 1)) :])
        if any(pod.obstacle for pod in self._in_use):
            return
        for round_ in range(each):
            for shape in reversed(self._wanted_until):
                if len(self._manager.pods) >= self._max_pods:
                    return
                if shape not in self._paused and sum(s.shape == shape for s in self.spares) <= round_:
                    self.spares.append(self._manager.launch(shape))

    def close(self) -> None:
        self._manager.on_change = lambda: None

    @property
    def _max_pods(self) -> int:
        return self._settings().max_pods

    async def _until_initialized(self, pod: FunctionPod) -> None:
        give_up_at = 0.0
        while not pod.initialized.is_set():
            now = self._clock.monotonic()
            if pod.obstacle and (self._drop_a_spare() or any(map(_will_make_room, self._in_use))):
                give_up_at = now + _RECOUNT_SECONDS
            elif not pod.obstacle or not give_up_at:
                give_up_at = max(give_up_at, now + PATIENCE_SECONDS)
            elif now > give_up_at:
                raise PodshedError(pod.obstacle)
            await is_set_within(pod.initialized, 0.5)
        if pod.failure:
            raise PodshedError(pod.failure)

    def _drop_stale(self) -> None:
        now = self._clock.monotonic()
        oldest = now - self._settings().idle * _FRESHNESS
        for spare in list(self.spares):
            is_refused = spare.obstacle is not None and spare.created_at is None
            if is_refused or (spare.failure and not spare.is_running):
                self._paused[spare.shape] = None
            if is_refused or spare.failure or (spare.created_at or now) < oldest:
                self._drop([spare])

    def _drop_a_spare(self) -> bool:
        oldest = self.spares[:1]
        self._drop(oldest)
        return bool(oldest)

    def _drop(self, spares: list[FunctionPod]) -> None:
        for spare in spares:
            self.spares.remove(spare)
            spare.released.set()


def _will_make_room(pod: FunctionPod) -> bool:
    return pod.is_seen and not pod.obstacle
