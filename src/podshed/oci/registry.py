"""Reads from a registry by the OCI distribution API, signing in when asked to."""

from __future__ import annotations

import asyncio
import hashlib
import math
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
import msgspec
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.proxy import BadProxy
from podshed.inputs.redirects import MAX_REDIRECTS, redirect_target, same_origin
from podshed.inputs.retry_after import next_wait, retry_after
from podshed.inputs.tls import system_context
from podshed.inputs.web import LOOPBACK, cause_of, read_body, through_proxy
from podshed.oci.logins import Login
from podshed.oci.references import DOCKER_HUB, Reference

MAX_DOCUMENT_BYTES = 4 * 2**20
_TIMEOUT = aiohttp.ClientTimeout(total=15, sock_connect=5)
_PATIENCE_SECONDS = 10.0
# Before each new try, where the registry names no time.
_BACKOFF_SECONDS = (0.25, 0.5, 1.0, 2.0)
_ACCEPT = (
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json, */*"
)
_PARAMETER = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))')


class Unreadable(PodshedError):
    """The registry can't be reached, or won't say. A node may still be able to pull from it."""


class _Busy(Unreadable):
    """A 429 or a 5xx. `seconds` is its `Retry-After`."""

    def __init__(self, status: int, seconds: float | None) -> None:
        pause = "" if seconds is None else f", and asks for a pause. Try again in {math.ceil(seconds)} s"
        super().__init__(f"the registry answered {status}{pause}")
        self.seconds = seconds


class _Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_refusal(self) -> bool:
        return self.status in (401, 403)


class _Token(msgspec.Struct):
    token: str | None = None
    access_token: str | None = None


def parse_challenge(header: str) -> tuple[str, dict[str, str]]:
    scheme, _, rest = header.strip().partition(" ")
    return scheme.lower(), {key.lower(): quoted or plain for key, quoted, plain in _PARAMETER.findall(rest)}


def speaks_plain_http(registry: str, insecure: Sequence[str]) -> bool:
    return registry in insecure or urlsplit(f"//{registry}").hostname in LOOPBACK


class Repository:
    """One repository of a registry, and the credentials that last opened it."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        image: Reference,
        insecure: Sequence[str],
        logins: Callable[[Reference], AsyncIterator[Login]],
    ) -> None:
        self.login: Login | None = None
        self.name = f"{image.registry}/{image.repository}"
        self._http, self._image, self._logins = http, image, logins
        self._authorization: str | None = None
        self._throttled_until, self._throttled_with = -math.inf, 0
        host = "registry-1.docker.io" if image.registry == DOCKER_HUB else image.registry
        self._is_plain = speaks_plain_http(image.registry, insecure)
        self._url = f"{'http' if self._is_plain else 'https'}://{host}/v2/{image.repository}"

    async def digest_of(self, tag: str, *, patient: bool = True) -> str:
        # Docker Hub doesn't count a HEAD against its rate limit.
        answer = await self._read("HEAD", f"manifests/{tag}", patient)
        digest = answer.headers.get("Docker-Content-Digest", "")
        if re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
            return digest
        answer = await self._read("GET", f"manifests/{tag}", patient)
        return "sha256:" + hashlib.sha256(answer.body).hexdigest()

    async def fetch(self, kind: str, digest: str) -> bytes:
        """`kind` is manifests or blobs."""
        body = (await self._read("GET", f"{kind}/{digest}")).body
        if not has_digest(body, digest):
            raise PodshedError(f"what the registry sent for {digest} has another digest")
        return body

    async def check_access(self, digest: str) -> None:
        """Raises unless the registry would hand out this manifest."""
        await self._read("HEAD", f"manifests/{digest}")

    async def _read(self, method: str, path: str, patient: bool = True) -> _Answer:
        """If `patient`, a busy registry is asked again. Until a `Retry-After` has passed, nothing is sent."""
        deadline, retries = _monotonic() + _PATIENCE_SECONDS * patient, 0
        backoff = iter(_BACKOFF_SECONDS)
        while True:
            try:
                if (left := self._throttled_until - _monotonic()) > 0:
                    raise _Busy(self._throttled_with, left)
                return await self._signed_in(method, path)
            except _Busy as error:
                asked = next(backoff, None) if error.seconds is None else error.seconds
                if (wait := next_wait(asked, retries, deadline - _monotonic())) is None:
                    raise
            await asyncio.sleep(wait)
            retries += 1

    async def _signed_in(self, method: str, path: str) -> _Answer:
        url = f"{self._url}/{path}"
        answer = await self._send(method, url, self._authorization)
        if answer.is_refusal:
            answer = await self._sign_in(method, url, answer)
        if answer.status == 404:
            raise Unreadable("the registry has no such image (404)")
        if answer.is_refusal:
            raise Unreadable(
                f"the registry refused the pull ({answer.status}). "
                "Check the name, then add a pull secret with --pull-secret or sign in with `docker login`"
            )
        if answer.status != 200:
            raise Unreadable(f"the registry answered {answer.status}")
        return answer

    async def _sign_in(self, method: str, url: str, refused: _Answer) -> _Answer:
        if self._authorization and "WWW-Authenticate" not in refused.headers:
            refused = await self._send(method, url, None)  # ECR answers an expired password with a bare 403
        scheme, challenge = parse_challenge(refused.headers.get("WWW-Authenticate", ""))

        async def attempt(login: Login | None) -> _Answer | None:
            authorization = await self._token(challenge, login) if scheme == "bearer" else _basic(login)
            if not authorization or (answer := await self._send(method, url, authorization)).is_refusal:
                return None
            self._authorization, self.login = authorization, login
            return answer

        async for login in self._logins(self._image):
            if answer := await attempt(login):
                return answer
        return await attempt(None) or refused

    async def _token(self, challenge: dict[str, str], login: Login | None) -> str | None:
        realm = challenge.get("realm", "")
        if not realm.startswith(("https://", "http://") if self._is_plain else "https://"):
            raise Unreadable(f"the registry asks to sign in at {realm[:200]!r}, which isn't HTTPS")
        wish = {"service": challenge.get("service", ""), "scope": f"repository:{self._image.repository}:pull"}
        if login and login.identity_token:
            grant = {
                "grant_type": "refresh_token",
                "refresh_token": login.identity_token,
                "client_id": "podshed",
            }
            answer = await self._send("POST", realm, None, data=wish | grant)
        else:
            answer = await self._send("GET", realm, _basic(login), params=wish)
        if answer.status in (400, 401, 403):
            return None
        try:
            found = msgspec.json.decode(answer.body, type=_Token)
        except (msgspec.DecodeError, UnicodeError):
            found = _Token()
        if not (found.token or found.access_token):
            raise Unreadable(f"the registry's token service answered {answer.status} with no token")
        return f"Bearer {found.token or found.access_token}"

    async def _send(self, method: str, url: str, authorization: str | None, **options: Any) -> _Answer:
        try:
            return await self._follow(method, URL(url), authorization, options)
        except aiohttp.ClientSSLError as error:
            hint = "For plain HTTP, use --insecure-registry; for a private CA, set SSL_CERT_FILE"
            raise Unreadable(f"can't reach the registry: {error}. {hint}") from error
        except (aiohttp.ClientError, TimeoutError, ValueError, BadProxy) as error:
            # A redirect's query is a credential.
            cause = re.sub(r"\?[^\s'\"]+", "?...", cause_of(error))
            raise Unreadable(f"can't reach the registry: {cause}") from error

    async def _follow(
        self, method: str, url: URL, authorization: str | None, options: dict[str, Any]
    ) -> _Answer:
        first, has_left = url, False
        for _ in range(MAX_REDIRECTS):
            answer = await self._request(method, url, None if has_left else authorization, options)
            if has_left and answer.is_refusal:  # its challenge must not be answered with the login
                raise Unreadable(f"the registry redirects to {url.host}, which answered {answer.status}")
            if method == "POST" or not (following := redirect_target(url, answer.status, answer.headers)):
                return answer
            url, options = following, {}
            has_left |= not same_origin(url, first)
        raise Unreadable(f"the registry redirects more than {MAX_REDIRECTS} times")

    async def _request(
        self, method: str, url: URL, authorization: str | None, options: dict[str, Any]
    ) -> _Answer:
        async with self._http.request(
            method,
            url,
            headers={"Accept": _ACCEPT} | ({"Authorization": authorization} if authorization else {}),
            timeout=_TIMEOUT,
            middlewares=[through_proxy],
            ssl=system_context(),
            allow_redirects=False,
            **options,
        ) as response:
            if (asked := retry_after(response.status, response.headers, datetime.now(UTC))) is not None:
                self._throttled_until, self._throttled_with = _monotonic() + asked, response.status
            if response.status == 429 or response.status >= 500:
                raise _Busy(response.status, asked)
            if (body := await read_body(response, MAX_DOCUMENT_BYTES)) is None:
                raise Unreadable(f"the registry sent more than {MAX_DOCUMENT_BYTES >> 20} MiB")
            return _Answer(response.status, response.headers, body)


def has_digest(document: bytes, digest: str) -> bool:
    algorithm, _, expected = digest.partition(":")
    return hashlib.new(algorithm, document).hexdigest() == expected


def _monotonic() -> float:
    return asyncio.get_running_loop().time()


def _basic(login: Login | None) -> str | None:
    return f"Basic {login.encoded}" if login else None
