"""The listeners answer a body that is too large before they have all of it."""

import asyncio
import json
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from podshed.service.admission import REVIEW_BYTES, Verdict, webhook
from podshed.service.probes import serve_probes
from podshed.service.tasks import in_background


async def status_of(port, head, body=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(f"{head}\r\nHost: test\r\n\r\n".encode() + body)
        return int((await asyncio.wait_for(reader.readline(), 60)).split()[1])
    finally:
        writer.transport.abort()


async def test_a_webhook_takes_a_review_up_to_its_limit_and_refuses_one_byte_more():
    async def allow(_):
        return Verdict()

    app = web.Application()
    app.router.add_post("/", webhook(allow))
    review, post = json.dumps({"request": {"uid": "1"}}).encode().ljust(REVIEW_BYTES), "POST / HTTP/1.1\r\n"
    unfinished = b"%x\r\n%b " % (2 * REVIEW_BYTES, review)
    async with TestServer(app) as server:
        assert await status_of(server.port, f"{post}Content-Length: {REVIEW_BYTES}", review) == 200
        assert await status_of(server.port, f"{post}Content-Length: {REVIEW_BYTES + 1}") == 413
        assert await status_of(server.port, f"{post}Transfer-Encoding: chunked", unfinished) == 413


@pytest.mark.usefixtures("network_clock")  # the server lingers before it shuts down
async def test_the_probes_wait_for_no_body():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    async with in_background([serve_probes(port)]), asyncio.timeout(60):
        while True:
            try:
                status = await status_of(port, f"GET /metrics HTTP/1.1\r\nContent-Length: {2**30}")
                break
            except ConnectionRefusedError:
                await asyncio.sleep(0.05)
    assert status == 200
