"""Servers on loopback under made-up names, and the clients that reach them."""

import socket
import ssl
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer

from podshed.oci.references import parse_reference
from podshed.oci.registry import Repository

DIGEST = "sha256:" + "0" * 64


def server_context(chain_and_key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pair").write_bytes(chain_and_key)
        context.load_cert_chain(Path(folder, "pair"))
    return context


@asynccontextmanager
async def serving(answer, chain_and_key=None):
    """Yields the port."""
    server = RawTestServer(answer)
    await server.start_server(ssl=chain_and_key and server_context(chain_and_key))
    try:
        yield server.port
    finally:
        await server.close()


async def agree(_):
    """An answer that suits the API client, the registry client and `audit send`."""
    return web.json_response({}, headers={"Docker-Content-Digest": DIGEST})


class Loopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        address = {"host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [{"hostname": host, **address}]

    async def close(self):
        """It holds nothing."""


async def digest_from(registry, logins=(), **options):
    """Every name leads to loopback. A registry that is called 127.0.0.1 would be spoken to without TLS."""

    async def offered(_):
        for login in logins:
            yield login

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(resolver=Loopback())) as http:
        image = parse_reference(f"{registry}/fn:1")
        return await Repository(http, image, (), offered, **options).digest_of("1")
