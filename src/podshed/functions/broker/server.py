"""Serves calls on a Unix socket. It holds the cluster's credentials, and so it is the one to say no."""

from __future__ import annotations

import asyncio
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from podshed.errors import PodshedError
from podshed.functions.broker.plan import admit
from podshed.functions.broker.pool import Progress
from podshed.functions.broker.relay import Connection
from podshed.functions.broker.requests import Request, read_request
from podshed.functions.broker.rules import Case
from podshed.functions.broker.settings import Settings
from podshed.functions.protocol import wire
from podshed.service.tasks import start_among

MAX_CONNECTIONS = 1000
_REQUEST_SECONDS = 30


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


class Broker(ABC):
    """A subclass says where functions run."""

    def __init__(self, settings: Settings, report: Callable[[Outcome], None] = lambda _: None) -> None:
        self.settings = settings
        self._report = report
        self._conversations: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def serve(self, listener: socket.socket) -> None:
        """Runs until it is cancelled, and then removes its pods or containers."""

    @abstractmethod
    async def _prepare(self, request: Request) -> None:
        """Gets ready for these calls. What fails here fails again in the call."""

    @abstractmethod
    async def _call(self, case: Case, connection: Connection, progress: Progress) -> int:
        """Runs a call that the rules have admitted, answers the caller, and returns the exit code."""

    @asynccontextmanager
    async def _answering(self, listener: socket.socket) -> AsyncIterator[None]:
        def protocol() -> asyncio.StreamReaderProtocol:
            reader = _Reader(wire.MAX_MESSAGE_BYTES)
            return asyncio.StreamReaderProtocol(reader, lambda _, writer: self._accept(reader, writer))

        loop = asyncio.get_running_loop()
        server = await loop.create_unix_server(protocol, sock=listener, backlog=MAX_CONNECTIONS)
        try:
            yield
        finally:
            server.close()
            for task in self._conversations:
                task.cancel()
            await asyncio.gather(*self._conversations, return_exceptions=True)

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

    async def _run(self, request: Request, connection: Connection) -> None:
        call, progress, began = request.calls[0], Progress(), time.monotonic()
        seconds = (
            self.settings.timeout if request.timeout is None else min(request.timeout, self.settings.timeout)
        )
        code, cause = None, "the call was given up"
        try:
            async with asyncio.timeout(seconds):
                code = await self._call(admit(call, request.project, self.settings), connection, progress)
            return
        except TimeoutError:
            limit = "see --timeout" if seconds == self.settings.timeout else "the caller's deadline"
            cause = f"it timed out after {max(seconds, 0):.0f} s ({limit}) while {progress}"
        except PodshedError as error:
            cause = str(error)
        finally:
            pod, failure = progress.pod.name if progress.pod else None, cause if code is None else None
            took = time.monotonic() - began
            self._report(
                Outcome(call.image[:600], request.project, pod, progress.was_warm, took, code, failure)
            )
        raise PodshedError(f"can't run {call.image[:600]}: {cause}")
