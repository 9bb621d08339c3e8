"""One call in one pod: bytes pass from the caller to the exec stream and back, a buffer at a time."""

from __future__ import annotations

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

from podshed.errors import PodshedError
from podshed.functions.broker import podspec, scripts
from podshed.functions.broker.plan import Plan
from podshed.functions.broker.pod_manager import FunctionPod, PodManager
from podshed.functions.broker.pool import Pool, Progress
from podshed.functions.broker.requests import read_upload
from podshed.functions.protocol import wire
from podshed.functions.protocol.calls import MAX_STREAM_BYTES
from podshed.kube.client import ApiError, KubeError
from podshed.kube.exec import ExecStream, StreamEnded, open_exec
from podshed.service.tasks import first_of, is_set_within

_CHUNK = 256 * 1024
# A warm pod on a node that has gone silent still looks as if it were running.
_WARM_CLAIM_SECONDS = 15
_CLAIM_ATTEMPTS = 3
_EARLY_PAUSES = (0.1, 0.05, 0.1, 0.2)
# The kubelet reports why a container ended a second or two after its streams close.
_DIAGNOSIS_SECONDS = 5


class Connection:
    """The broker's end of one caller's connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.is_answering = False
        """Once the result has begun, an error can be told only by hanging up."""

    async def hear(self) -> bytes:
        try:
            return await self.reader.readuntil(b"\n")
        except asyncio.LimitOverrunError:
            raise PodshedError(f"the call is over the limit of {wire.MAX_MESSAGE_BYTES >> 20} MiB") from None

    async def say(self, **message: Any) -> None:
        await self.send(wire.encode(message))

    async def send(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()


class Report(NamedTuple):
    code: int
    oom_kills: int
    sizes: list[int]


def parse_report(line: bytes, writable_mounts: int) -> Report:
    words = line.split()
    if len(words) < 4 or not all(word.isdigit() for word in words):
        raise StreamEnded("its report is garbled")
    code, oom_kills, *sizes = map(int, words)
    if code > 255 or len(sizes) != 2 + (0 if code else writable_mounts):
        raise StreamEnded("its report is garbled")
    return Report(code, oom_kills, sizes)


def early_pauses(initialized_at: float | None, now: float) -> tuple[float, ...]:
    """Before each early try at an exec. A pod that was started ahead has sat out the first already."""
    first, *others = _EARLY_PAUSES
    return (max(0, first - (now - (initialized_at or now))), *others)


class Relay:
    def __init__(
        self, manager: PodManager, pool: Pool, connection: Connection, progress: Progress, memory_limit: str
    ) -> None:
        self._manager, self._pool, self._connection = manager, pool, connection
        self._progress, self._memory_limit = progress, memory_limit

    async def run(self, plan: Plan) -> int:
        """Tries other pods until one has been claimed. From then on the function may have run."""
        attempt = 0
        while True:
            attempt += 1
            async with AsyncExitStack() as stack:
                fresh = attempt == _CLAIM_ATTEMPTS
                pod = await stack.enter_async_context(self._pool.pod(plan.shape, self._progress, fresh=fresh))
                try:
                    stream, machine = await self._claim(stack, pod)
                except (KubeError, TimeoutError) as error:
                    if isinstance(error, ApiError) and error.status in (401, 403):
                        raise PodshedError(self._manager.explain(error)) from error
                    if fresh:
                        raise PodshedError(await _diagnose(pod, f"can't exec in its pod: {error}")) from error
                    if isinstance(error, KubeError):
                        await asyncio.sleep(error.retry_after or 0)
                    continue
                self._progress.doing = "running"
                try:
                    return await first_of(self._exchange(plan, stream, machine), _failure_of(pod))
                except StreamEnded as error:
                    cause = f"its result didn't arrive whole: {error}"
                    raise PodshedError(await _diagnose(pod, cause)) from error

    async def _claim(self, stack: AsyncExitStack, pod: FunctionPod) -> tuple[ExecStream, str]:
        self._progress.doing = f"connecting to the pod {pod.name}"
        # The kubelet takes an exec up to a second before it reports that the container is running.
        for pause in early_pauses(pod.initialized_at, time.monotonic()):
            if await is_set_within(pod.settled, pause):
                break
            try:
                return await self._connect(stack, pod)
            except KubeError as error:
                await asyncio.sleep(error.retry_after or 0)
        await pod.settled.wait()
        if pod.failure and not pod.is_running:
            raise PodshedError(pod.failure)
        return await self._connect(stack, pod)

    async def _connect(self, stack: AsyncExitStack, pod: FunctionPod) -> tuple[ExecStream, str]:
        client, namespace = self._manager.client, self._manager.namespace
        async with asyncio.timeout(_WARM_CLAIM_SECONDS if self._progress.was_warm else None):
            opening = open_exec(client, namespace, pod.name, podspec.CONTAINER, scripts.CLAIM)
            stream = await stack.enter_async_context(opening)
            return stream, (await stream.read_line()).decode(errors="replace")

    async def _exchange(self, plan: Plan, stream: ExecStream, machine: str) -> int:
        command, env = await plan.launch(machine)
        await self._connection.say(ready=True)
        sizes = read_upload(await self._connection.hear(), plan.call).sizes
        script = scripts.call(command, env, plan.call.mounts, sizes)
        return await first_of(self._download(plan, stream), self._upload(stream, script, sum(sizes)))

    async def _upload(self, stream: ExecStream, script: bytes, size: int) -> int:
        with suppress(StreamEnded):  # the reading side learns more of why
            await stream.write(script)
            while size:
                chunk = await self._connection.reader.readexactly(min(size, _CHUNK))
                await stream.write(chunk)
                size -= len(chunk)
            await stream.write(scripts.LAST_LINE)
        return await asyncio.Future[int]()

    async def _download(self, plan: Plan, stream: ExecStream) -> int:
        writable = sum(mount.writable and mount.is_copy for mount in plan.call.mounts)
        report = parse_report(await stream.read_line(), writable)
        if report.oom_kills:
            raise PodshedError(podspec.out_of_memory(self._memory_limit))
        if max(report.sizes) > MAX_STREAM_BYTES:
            raise PodshedError(f"its output is over the limit of {MAX_STREAM_BYTES >> 20} MiB")
        self._connection.is_answering = True
        await self._connection.say(code=report.code, sizes=report.sizes)
        remaining = sum(report.sizes)
        while remaining:
            chunk = await stream.read(remaining)
            remaining -= len(chunk)
            await self._connection.send(chunk)
        return report.code


async def _failure_of(pod: FunctionPod) -> int:
    await pod.failed.wait()
    raise PodshedError(pod.failure or "")


async def _diagnose(pod: FunctionPod, otherwise: str) -> str:
    await is_set_within(pod.failed, _DIAGNOSIS_SECONDS)
    if pod.failure is None:
        return otherwise
    return f"{otherwise}; {pod.failure}" if pod.failure.startswith("its pod stopped") else pod.failure
