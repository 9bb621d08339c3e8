"""What every HTTP request needs, whether to the API server, a kubelet or a registry."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: str) -> str | None:
    """aiohttp's own `trust_env` would look this up, and read ~/.netrc, in a thread on every request."""
    parts = urlsplit(url)
    if parts.hostname in LOOPBACK or proxy_bypass(parts.netloc):
        return None
    return getproxies().get(parts.scheme)


async def read_body(response: aiohttp.ClientResponse, limit: int) -> bytes | None:
    """None as soon as it proves to be over the limit."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


def cause_of(error: Exception) -> str:
    """A time-out has no words of its own."""
    return str(error) or "it did not answer in time"
