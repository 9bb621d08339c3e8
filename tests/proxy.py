"""A forward proxy on loopback. Whatever host is asked for, it connects to that port of 127.0.0.1."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

PASSWORD = "s3cret%40%2F%E2%82%AC"
_AUTHORIZATION = "Basic " + base64.b64encode("me:s3cret@/€".encode()).decode()


@dataclass
class ForwardProxy:
    address: str = ""
    hosts: list[str] = field(default_factory=list)

    @property
    def with_login(self):
        return f"me:{PASSWORD}@{self.address}"


@asynccontextmanager
async def forward_proxy(tls=None):
    """It answers 407 to any other login than its own, and notes the hosts that it has connected for."""
    proxy, tasks = ForwardProxy(), set()

    async def serve(reader, writer):
        tasks.add(asyncio.current_task())
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                await _forward(proxy, reader, writer)
        finally:
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", ssl=tls)
    proxy.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield proxy
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)


async def _forward(proxy, reader, writer):
    first, *headers = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
    if (login := f"Proxy-Authorization: {_AUTHORIZATION}") not in headers:
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        return
    method, target, _ = first.split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    proxy.hosts.append(url.hostname)
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", url.port)
    if method == "CONNECT":
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    else:
        headers.remove(login)
        far_writer.write("\r\n".join([first, "Connection: close", *headers]).encode())
    await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))


async def _pump(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()
