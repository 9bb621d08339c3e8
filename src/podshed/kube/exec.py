"""A command in a pod, over a WebSocket. Reading and writing are independent, so neither can block the other.

The end of the output proves nothing: it can be cut short even with exit code 0 (kubernetes#124571).
Have the command say how long its output is.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import aiohttp
import msgspec

from podshed.inputs.retry_after import retry_after
from podshed.kube.client import ApiError, Client, KubeError, Unreachable
from podshed.kube.objects import Json
from podshed.kube.resources import PODS

_PROTOCOLS = ("v5.channel.k8s.io", "v4.channel.k8s.io")
_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_MAX_REMARK_BYTES = 2048
_MAX_LINE_BYTES = 4096
# Load balancers drop a connection that stays silent for a minute.
_HEARTBEAT_SECONDS = 40


class StreamEnded(KubeError):
    """The command ended, or the connection was cut. The message is all that is known of why."""


class ExecStream:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse[bool]) -> None:
        self._socket = socket
        self._unread = b""
        self._stderr = b""

    async def write(self, data: bytes) -> None:
        try:
            await self._socket.send_bytes(_STDIN + data)
        except (aiohttp.ClientError, OSError) as error:
            raise StreamEnded("the connection was cut") from error

    async def read(self, at_most: int) -> bytes:
        """At least one byte of stdout."""
        while not self._unread:
            self._unread = await self._receive()
        data, self._unread = self._unread[:at_most], self._unread[at_most:]
        return data

    async def read_line(self) -> bytes:
        while b"\n" not in self._unread[:_MAX_LINE_BYTES]:
            if len(self._unread) >= _MAX_LINE_BYTES:
                raise StreamEnded(f"it printed a line of over {_MAX_LINE_BYTES} bytes")
            self._unread += await self._receive()
        line, _, self._unread = self._unread.partition(b"\n")
        return line

    async def _receive(self) -> bytes:
        message = await self._socket.receive()
        if message.type != aiohttp.WSMsgType.BINARY:
            raise StreamEnded(self._last_words("the connection was cut"))
        channel, data = message.data[:1], bytes(message.data[1:])
        if channel == _STDERR:
            self._stderr = (self._stderr + data)[-_MAX_REMARK_BYTES:]
        elif channel == _STATUS and data:
            status: Json = {}
            with suppress(msgspec.DecodeError):
                status = msgspec.json.decode(data, type=Json)
            raise StreamEnded(self._last_words(status.get("message") or "it ended early"))
        return data if channel == _STDOUT else b""

    def _last_words(self, cause: str) -> str:
        stderr = self._stderr.decode(errors="replace").strip()
        return f"{cause} ({stderr})" if stderr else cause


@asynccontextmanager
async def open_exec(
    client: Client, namespace: str, pod: str, container: str, command: Sequence[str]
) -> AsyncIterator[ExecStream]:
    """`command` is part of the URL, and so of the audit log. Send anything secret on stdin."""
    query = {"container": container, "command": command, "stdin": "true", "stdout": "true", "stderr": "true"}
    path = f"{PODS.path(namespace, pod, 'exec')}?{urlencode(query, doseq=True, quote_via=quote)}"
    try:
        socket = await client.http.ws_connect(
            client.config.server + path,
            protocols=_PROTOCOLS,
            heartbeat=_HEARTBEAT_SECONDS,
            **await client.connection_options(),
        )
    except aiohttp.WSServerHandshakeError as error:
        refusal = await _refusal(client, path, error.status)
        refusal.retry_after = retry_after(error.status, error.headers or {}, datetime.now(UTC))
        raise refusal from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(client.config.server, error) from error
    try:
        yield ExecStream(socket)
    finally:
        await _close(socket)


async def _close(socket: aiohttp.ClientWebSocketResponse[bool]) -> None:
    """A polite close would wait behind stdin that nobody is reading."""
    with suppress(TimeoutError):
        async with asyncio.timeout(0.2):
            await socket.close()


async def _refusal(client: Client, path: str, status: int) -> ApiError:
    """aiohttp drops the body of a failed handshake. A plain request runs nothing, and keeps it."""
    for method in ("GET", "POST") if status in (401, 403) else ():
        try:
            await client.request(method, path, into=msgspec.Raw)
        except ApiError as error:
            if error.status == status:
                return error
    return ApiError(status, b"")
