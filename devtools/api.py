"""Requests straight to the API server, as its admin, for chores too frequent to pay 0.1 s a kubectl."""

import json
from collections.abc import Container
from functools import cache
from typing import Any

import urllib3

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
        response = _connections().request(
            method, path, body=text, headers={"Content-Type": "application/json"}
        )
    except urllib3.exceptions.HTTPError as error:
        raise DevError(f"can't {method} {path}: {error}") from None
    if response.status in none_on:
        return None
    if response.status >= 300:
        raise DevError(f"can't {method} {path}: {response.status} {response.data[:500]!r}")
    return dict(response.json())


@cache
def _connections() -> urllib3.HTTPConnectionPool:
    """Kept open, because a handshake costs both sides more than most requests do."""
    login = {"ca_certs": CA, "cert_file": PKI / "admin.crt", "key_file": PKI / "admin.key"}
    return urllib3.connection_from_url(API_SERVER, maxsize=8, timeout=60, retries=False, **login)
