"""Serves calls on a Unix socket. It holds the cluster's credentials, and so it is the one to say no."""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from podshed.errors import PodshedError
from podshed.functions.broker.plan import Plan, admit, make_plan
from podshed.functions.broker.pod_manager import PodManager
from podshed.functions.broker.pool import Pool, Progress
from podshed.functions.broker.pull_secrets import find_logins
from podshed.functions.broker.relay import Connection, Relay
from podshed.functions.broker.requests import CallRequest, Request, read_request
from podshed.functions.broker.settings import Settings
from podshed.functions.broker.watchdog import watchdog
from podshed.functions.protocol import wire
from podshed.kube.client import Client
from podshed.oci.images import Images
from podshed.oci.references import Reference
from podshed.oci.registry import Repository
from podshed.service.tasks import start_among

MAX_CONNECTIONS = 1000
_REQUEST_SECONDS = 30
_TEND_SECONDS = 1


@dataclass(frozen=True)
class Outcome:
    """What may be logged of a call: no input, output, argument or value."""

    image: str
    project: str | None
    pod: str | None
    warm: bool
    seconds: float
    code: int | None
    error: str | None


class _Reader(asyncio.StreamReader):
    """Tells of a hang-up at once, even while nobody is reading."""

    on_hang_up: Callable[[], object] | None = None

    def feed_eof(self) -> None:
        super().feed_eof()
        if self.on_hang_up:
            self.on_hang_up()


class Broker:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        name: str,
        report: Callable[[Outcome], None] = lambda _: None,
    ) -> None:
        """Pods under this `name` that the broker doesn't know are its dead predecessor's, and are deleted."""
        self.settings = settings
        self.manager = PodManager(client, lambda: self.settings, name)
        self.pool = Pool(self.manager, lambda: self.settings)
        self._images = Images(self._open_repository)
        self._report = report
        self._conversations: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket) -> None:
        """Runs until it is cancelled, and then deletes its pods."""
        with watchdog(self.manager.namespace, self.manager.creator.run):
            await self._serve(listener)

    async def _serve(self, listener: socket.socket) -> None:
        def protocol() -> asyncio.StreamReaderProtocol:
            reader = _Reader(wire.MAX_MESSAGE_BYTES)
            return asyncio.StreamReaderProtocol(reader, lambda _, writer: self._accept(reader, writer))

        loop = asyncio.get_running_loop()
        server = await loop.create_unix_server(protocol, sock=listener, backlog=MAX_CONNECTIONS)
        watching = asyncio.create_task(self._watch())
        try:
            while not (await asyncio.wait([watching], timeout=_TEND_SECONDS))[0]:
                self.pool.tend()
                self.manager.sweep()
            watching.result()
        finally:
            server.close()
            self.pool.close()
            self.manager.sweep()
            for task in (watching, *self._conversations):
                task.cancel()
            await asyncio.gather(watching, *self._conversations, return_exceptions=True)
            await self.manager.close()

    async def plan(self, call: CallRequest, project: str | None) -> Plan:
        return await make_plan(admit(call, project, self.settings), self.settings, self._images)

    async def _watch(self) -> None:
        while True:
            try:
                await self.manager.watch()
            except PodshedError:  # a credential plugin failed; each call will meet that, and say so
                await asyncio.sleep(_TEND_SECONDS)

    def _open_repository(self, image: Reference) -> Repository:
        client, namespace = self.manager.client, self.manager.namespace
        return Repository(
            client.http,
            image,
            self.settings.insecure_registries,
            lambda image: find_logins(image, client, namespace, self.settings.pull_secrets),
        )

    def _accept(self, reader: _Reader, writer: asyncio.StreamWriter) -> None:
        start_among(self._conversations, self._converse(reader, writer))

    async def _converse(self, reader: _Reader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer)
        try:
            if len(self._conversations) > MAX_CONNECTIONS:
                raise PodshedError(f"the broker already has {MAX_CONNECTIONS} calls waiting")
            async with asyncio.timeout(_REQUEST_SECONDS):
                request = read_request(await connection.hear())
            if request.verb == "prepare":
                await self._prepare(request)
            elif not reader.at_eof() and (task := asyncio.current_task()):
                reader.on_hang_up = lambda: connection.is_answering or task.cancel()
                await self._run(request, connection)
        except PodshedError as error:
            if not connection.is_answering:
                writer.write(wire.encode({"error": str(error)}))
        except (OSError, EOFError):
            pass  # the caller has gone
        finally:
            writer.close()
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(_REQUEST_SECONDS):
                await writer.wait_closed()

    async def _prepare(self, request: Request) -> None:
        calls, asked_at = request.calls[: self.settings.max_pods], time.monotonic()
        plans = await asyncio.gather(*(self.plan(c, request.project) for c in calls), return_exceptions=True)
        self.pool.prepare([plan.shape for plan in plans if isinstance(plan, Plan)], asked_at)

    async def _run(self, request: Request, connection: Connection) -> None:
        call, progress, began = request.calls[0], Progress(), time.monotonic()
        seconds = (
            self.settings.timeout if request.timeout is None else min(request.timeout, self.settings.timeout)
        )
        code, cause = None, "the call was given up"
        try:
            async with asyncio.timeout(seconds):
                plan = await self.plan(call, request.project)
                code = await Relay(self.manager, self.pool, connection, progress, self.settings.memory).run(
                    plan
                )
            self.pool.want(plan.shape, self.settings.idle)
            return
        except TimeoutError:
            limit = "see --timeout" if seconds == self.settings.timeout else "the caller's deadline"
            cause = f"it timed out after {max(seconds, 0):.0f} s ({limit}) while {progress}"
        except PodshedError as error:
            cause = self.manager.explain(error)
        finally:
            pod, failure = progress.pod.name if progress.pod else None, cause if code is None else None
            took = time.monotonic() - began
            self._report(
                Outcome(call.image[:600], request.project, pod, progress.was_warm, took, code, failure)
            )
        raise PodshedError(f"can't run {call.image[:600]}: {cause}")
