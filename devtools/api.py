"""Requests straight to the API server, as its admin, for chores too frequent to pay 0.1 s a kubectl."""

import json
import ssl
from collections.abc import Container
from contextlib import closing
from functools import cache
from http.client import HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from devtools.credentials import CA
from devtools.layout import API_SERVER, PKI
from devtools.shell import DevError

Object = dict[str, Any]


def request(
    method: str, path: str, body: Object | None = None, *, none_on: Container[int] = ()
) -> Object | None:
    """Return the answer, or None if its status is in none_on."""
    text = None if body is None else json.dumps(body)
    try:
        with closing(HTTPSConnection(urlsplit(API_SERVER).netloc, timeout=60, context=_tls())) as connection:
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
    except (OSError, HTTPException) as error:
        raise DevError(f"can't {method} {path}: {error}") from None
    if response.status in none_on:
        return None
    if response.status >= 300:
        raise DevError(f"can't {method} {path}: {response.status} {answer[:500]!r}")
    return dict(json.loads(answer))


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(CA)
    context.load_cert_chain(PKI / "admin.crt", PKI / "admin.key")
    return context
