"""One request to a receiver. Its URL is a secret, so no error here quotes it, or any part of it."""

import os
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import aiohttp
from yarl import URL

from podshed.errors import PodshedError
from podshed.history.notify.formats import Message
from podshed.inputs.files import read_text
from podshed.inputs.retry_after import retry_after
from podshed.inputs.tls import client_context
from podshed.inputs.web import through_proxy

_FILE_BYTES = 256 * 1024
_TIMEOUT = aiohttp.ClientTimeout(total=10)
_context = lru_cache(maxsize=32)(client_context)  # connections are pooled by context


class Undelivered(PodshedError):
    def __init__(self, why: str, status: int = 0, asked_wait: float | None = None) -> None:
        super().__init__(why)
        self.status, self.asked_wait = status, asked_wait


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), middlewares=[through_proxy])


async def post(http: aiohttp.ClientSession, secret: Path, message: Message) -> None:
    """The Secret is read each time, so a new URL needs no restart."""
    try:
        url, headers = _url(_value(secret, "url")), {"Content-Type": message.content_type}
        if authorization := _value(secret, "authorization"):
            headers["Authorization"] = authorization
        trust = _context(_value(secret, "ca.crt").encode(), "its Secret's ca.crt")
    except (PodshedError, OSError) as error:
        raise Undelivered(str(error)) from None
    try:
        async with http.post(
            url, data=message.body, headers=headers, ssl=trust, allow_redirects=False, timeout=_TIMEOUT
        ) as response:
            status, asked = response.status, retry_after(response.status, response.headers, datetime.now(UTC))
    except (aiohttp.ClientError, OSError, ValueError, PodshedError) as error:
        raise Undelivered(_cause(error)) from None
    if not 200 <= status < 300:
        advice = ", and redirects aren't followed" if 300 <= status < 400 else ""
        raise Undelivered(f"it answered {status}{advice}", status, asked)


def _value(secret: Path, key: str) -> str:
    return (
        read_text(secret / key, _FILE_BYTES, f"its Secret's {key}").strip() if (secret / key).exists() else ""
    )


def _url(text: str) -> URL:
    if not text:
        raise PodshedError("its Secret is missing, or has no key url")
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.raw_host or len(text.split()) > 1:
        raise PodshedError("its Secret's url is not one address that starts with https:// or http://")
    return url


def _cause(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientSSLError():
            return "TLS failed. If its CA is private, add that to the Secret as ca.crt"
        case aiohttp.ClientConnectorDNSError():
            return "its host's name is not known"
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            return "the proxy did not connect to it"
        case OSError(errno=int(number)):
            return os.strerror(number)
    return f"the request failed with {type(error).__name__}"
