"""Downloads a chart with an operator's login.

podshed does this itself, so that no tool ever holds the password. Helm would also send it on when a redirect
leads to another port, to a subdomain or to plain HTTP.
"""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import aiohttp
import msgspec
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.proxy import BadProxy
from podshed.inputs.redirects import MAX_REDIRECTS, redirect_target, same_origin
from podshed.inputs.tls import system_context
from podshed.inputs.web import read_body, through_proxy
from podshed.oci.logins import Login
from podshed.oci.registry import parse_challenge
from podshed.render.chart_logins import ChartLogin, origin_of, password_of
from podshed.render.helm import versions
from podshed.render.helm.files import MAX_ARCHIVE_BYTES
from podshed.render.helm.index import addresses_in
from podshed.render.helm.source import Source
from podshed.render.policy import Policy

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=60)
_MAX_PAGES = 100
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")

T = TypeVar("T")


class _Answer(NamedTuple):
    url: URL
    status: int
    reason: str
    headers: Mapping[str, str]
    body: bytes

    def content(self) -> bytes:
        if self.status == 200:
            return self.body
        advice = " Ask the operator to check `logins` in render.yaml." if self.status in (401, 403) else ""
        raise PodshedError(f"{_shown(self.url)} answered {self.status} {self.reason}.{advice}")

    def decoded(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.content(), type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise PodshedError(f"{_shown(self.url)} did not answer as a registry does.") from None


class _Token(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class _Tags(msgspec.Struct):
    tags: list[str] | None = None


class _Layer(msgspec.Struct, rename="camel"):
    media_type: str
    digest: str


class _Manifest(msgspec.Struct):
    layers: list[_Layer] = []


def download(source: Source, policy: Policy, indexes: dict[str, bytes]) -> bytes:
    """`indexes` holds those that this step has read already."""

    async def run() -> bytes:
        # With no cookies and no unpacking: some servers call a .tgz "gzip-encoded".
        async with aiohttp.ClientSession(
            timeout=_TIMEOUT,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"Accept-Encoding": "identity"},
            middlewares=[through_proxy],
        ) as http:
            return await _download(http, source, policy, indexes)

    try:
        return asyncio.run(run())
    except ValueError:
        raise PodshedError("the server named an address or a token that can't be used.") from None


async def _download(
    http: aiohttp.ClientSession, source: Source, policy: Policy, indexes: dict[str, bytes]
) -> bytes:
    url, login = source.address, policy.login_for(source.address)
    if source.repo:
        base = URL(source.repo)
        folder = base.with_path(base.raw_path.rstrip("/") + "/", encoded=True)
        index = (folder / "index.yaml").with_query(base.query)
        if source.repo not in indexes:
            indexes[source.repo] = (await _get(http, index, _basic(login))).content()
        addresses = addresses_in(indexes[source.repo], source.chart, _shown(index))
        address = addresses[_chosen(list(addresses), source.version)]
        named = URL(address, encoded="?" in address)  # It may be signed.
        url = str(named if named.absolute else folder.join(named).extend_query(base.query))
        if origin_of(url) != origin_of(source.repo):
            login = policy.login_for(url)
    if url.startswith("oci://"):
        return await _Registry(http, url, login).pull(source.version)
    return (await _get(http, URL(url, encoded="?" in url), _basic(login))).content()


class _Registry:
    def __init__(self, http: aiohttp.ClientSession, address: str, login: ChartLogin | None) -> None:
        found = re.fullmatch(
            r"oci://([^/@]+)/(\w[\w.-]*(?:/\w[\w.-]*)*)(?::(\w[\w.+-]*))?(?:@(\w+:\w+))?", address
        )
        if not found:
            raise PodshedError("this is not a chart's address in a registry.")
        host, self._path, self._tag, self._digest = found.groups("")
        host = "registry-1.docker.io" if host == "docker.io" else host
        self._base = URL(f"https://{host}/v2/{self._path}/")
        self._http, self._login, self._authorization = http, login, ""

    async def pull(self, version: str) -> bytes:
        if self._tag and version and not versions.satisfies(self._tag, version):
            raise PodshedError(f"the address has the tag {self._tag}, which is not the version {version}.")
        reference = self._digest or self._tag or version
        if not (self._digest or self._tag or versions.is_exact(version)):
            reference = _chosen(await self._tags(), version)
        # A tag can't hold the + of a version.
        manifest = await self._read(self._base / "manifests" / reference.replace("+", "_"))
        layers = [each for each in manifest.decoded(_Manifest).layers if each.media_type in _CHART_LAYERS]
        if not layers or not re.fullmatch(r"\w+:\w+", layers[0].digest):
            raise PodshedError(f"{reference} is not a Helm chart.")
        archive = (await self._read(self._base / "blobs" / layers[0].digest)).content()
        for data, digest in ((manifest.body, self._digest), (archive, layers[0].digest)):
            if digest and digest != f"sha256:{hashlib.sha256(data).hexdigest()}":
                raise PodshedError(f"what the registry sent for {digest} has another digest.")
        return archive

    async def _tags(self) -> list[str]:
        url, tags = self._base / "tags/list", list[str]()
        for _ in range(_MAX_PAGES):
            answer = await self._read(url)
            tags += [tag.replace("_", "+") for tag in answer.decoded(_Tags).tags or []]
            if not (following := re.match(r"<([^>]+)>", answer.headers.get("Link", ""))):
                return [tag for tag in tags if versions.is_exact(tag)]
            url = url.with_query(URL(following[1]).query)
        raise PodshedError(f"the registry lists more than {_MAX_PAGES} pages of tags. Give an exact version.")

    async def _read(self, url: URL) -> _Answer:
        answer = await _get(self._http, url, self._authorization, _MANIFEST)
        # A server that a redirect led to has no say in where the login goes.
        if answer.status != 401 or not same_origin(answer.url, url):
            return answer
        scheme, challenge = parse_challenge(answer.headers.get("WWW-Authenticate", ""))
        self._authorization = await self._token(challenge) if scheme == "bearer" else _basic(self._login)
        return await _get(self._http, url, self._authorization, _MANIFEST)

    async def _token(self, challenge: Mapping[str, str]) -> str:
        realm = URL(challenge.get("realm", ""))
        allowed = [
            self._base,
            *([URL(self._login.token_url)] if self._login and self._login.token_url else []),
        ]
        if self._login and not any(same_origin(realm, each) for each in allowed):
            raise PodshedError(
                f"the registry asks for the login at {_shown(realm)}, which is another host. "
                "If that is right, the operator can set it as the login's `tokenUrl`."
            )
        wish = {"service": challenge.get("service", ""), "scope": f"repository:{self._path}:pull"}
        found = (await _get(self._http, realm.update_query(wish), _basic(self._login))).decoded(_Token)
        return f"Bearer {found.token or found.access_token}"


async def _get(http: aiohttp.ClientSession, url: URL, authorization: str, accept: str = "*/*") -> _Answer:
    """`authorization` goes only to the scheme, host and port of `url`."""
    for _ in range(MAX_REDIRECTS):
        headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
        try:
            async with http.get(
                url, headers=headers, allow_redirects=False, ssl=system_context()
            ) as response:
                if not (following := redirect_target(url, response.status, response.headers)):
                    if (body := await read_body(response, MAX_ARCHIVE_BYTES)) is None:
                        raise PodshedError(f"{_shown(url)} is larger than {MAX_ARCHIVE_BYTES >> 20} MiB.")
                    return _Answer(url, response.status, response.reason or "", response.headers, body)
        except (aiohttp.ClientError, TimeoutError, BadProxy) as error:
            raise PodshedError(f"can't reach {_shown(url)}: {_cause(error)}.") from None
        authorization = authorization if same_origin(following, url) else ""
        url = following
    raise PodshedError(f"{_shown(url)} redirects more than {MAX_REDIRECTS} times.")


def _cause(error: Exception) -> str:
    """Other errors can quote what the server sent, or a signed address."""
    is_safe = isinstance(error, aiohttp.ClientConnectorError | BadProxy)
    return str(error) if is_safe else type(error).__name__


def _chosen(available: list[str], constraint: str) -> str:
    if not available:
        raise PodshedError("the repository has no such chart.")
    if (version := versions.best(available, constraint)) is None:
        raise PodshedError(f"no version fits. The latest is {versions.best(available, '>=0.0.0-0')}.")
    return version


def _basic(login: ChartLogin | None) -> str:
    return f"Basic {Login(login.username, password_of(login)).encoded}" if login else ""


def _shown(url: URL) -> str:
    """Without the parts that can hold a secret."""
    return str((url.with_user(None) if url.absolute else url).with_query(None))[:300]
