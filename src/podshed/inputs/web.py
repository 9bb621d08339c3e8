"""What every HTTP request needs, whether to the API server, a kubelet or a registry."""

import os

import aiohttp
from yarl import URL

from podshed.inputs.proxy import Proxy, choose_proxy

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: str | URL) -> Proxy | None:
    """By this process's variables. Never use aiohttp's `trust_env`, which also reads ~/.netrc."""
    return choose_proxy(URL(url), os.environ)


async def through_proxy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """A middleware, so that the choice is made afresh after each redirect."""
    if proxy := proxy_for(request.url):
        request.update_proxy(proxy.url, None, dict(proxy.headers))
        if not request.is_ssl():  # there is no tunnel, so the proxy reads the request itself
            request.headers.update(proxy.headers)
    return await send(request)


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes | None:
    """None as soon as it proves to be over the limit."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def cause_of(error: Exception) -> str:
    """A time-out has no words of its own, and a proxy's failure reads like the server's."""
    advice = "Check the proxy's address and login, or name the server in NO_PROXY"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy {error.request_info.real_url} answered {error.status}. {advice}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return f"can't connect to the proxy {error.host}:{error.port} ({error.strerror}). {advice}"
    return str(error) or "it did not answer in time"
