"""Asking a kubelet how many exec and attach streams it has open. At zero, everybody has left."""

import re
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from prometheus_client import Counter
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.tls import client_context
from podshed.inputs.web import read_body
from podshed.installation import METRICS_ACCOUNT
from podshed.kube.client import Client
from podshed.kube.nodes import Node
from podshed.kube.objects import Json
from podshed.kube.resources import NODES, SERVICE_ACCOUNTS
from podshed.kube.workqueue import WorkQueue
from podshed.marks.records import Kind

READ_EVERY = timedelta(seconds=2)
METRICS_BYTES = 32 * 1024 * 1024

_LONGEST_BACKOFF = timedelta(minutes=1)
_TOKEN_SECONDS = 600
_FORGET_SECONDS = 60
_TIMEOUT = aiohttp.ClientTimeout(total=10, sock_connect=3)
_SERIES = re.compile(rb"^kubelet_http_inflight_requests\{(.*)\} (\S+)", re.MULTILINE)
_NODE_NAME = re.compile(rb'^kubelet_node_name\{node="([^"]*)"', re.MULTILINE)
_UNREACHABLE = "it can't be reached"
_STREAM_KINDS: tuple[Kind, ...] = ("exec", "attach")

_READS = Counter("podshed_kubelet_reads", "Reads of a kubelet's open streams: ok or failed.", ["result"])
_READS.labels("ok")
_READS.labels("failed")


@dataclass(frozen=True)
class Scrape:
    at: datetime  # taken before the request: the count is no older than this
    idle: frozenset[Kind] = frozenset()
    error: str = ""
    failures: int = 0  # in a row, this one included

    @property
    def stale_at(self) -> datetime:
        """When to read again: later after each failure, so that a kubelet in trouble gets some peace."""
        return self.at + min(READ_EVERY * (1 << min(max(self.failures - 1, 0), 10)), _LONGEST_BACKOFF)


class _Denied(PodshedError):
    """The kubelet itself said no, and would say the same at its other addresses."""


def idle_kinds(metrics: bytes) -> frozenset[Kind]:
    """A kind has no series until its first stream, but the scrape itself always has one."""
    series = _SERIES.findall(metrics)
    if not series:
        raise PodshedError("its metrics have no kubelet_http_inflight_requests")
    busy = [labels for labels, count in series if count != b"0"]
    return frozenset(
        kind for kind in _STREAM_KINDS if not any(f'path="{kind}"'.encode() in labels for labels in busy)
    )


def check_node_name(metrics: bytes, node: str) -> None:
    """An address can pass to another node, whose zero would end this one's sessions."""
    if (named := _NODE_NAME.search(metrics)) and named[1] != node.encode():
        raise PodshedError("another node's kubelet answered")


class Kubelets:
    """Reads in the background, so that a node that doesn't answer holds up no other pod."""

    def __init__(self, client: Client, namespace: str, wake: Callable[[Any], None], *, verify: bool) -> None:
        self._client, self._namespace, self._wake = client, namespace, wake
        self._tls = client_context(client.config.ca, "the cluster's CA", verify=verify)
        self._queue = WorkQueue(self._refresh, workers=32)
        self._scrapes: dict[str, Scrape] = {}
        self._addresses: dict[str, list[URL]] = {}  # the one that last worked comes first
        self._askers: dict[str, set[Hashable]] = {}
        self._token, self._token_until = "", 0.0

    async def run(self) -> None:
        await self._queue.run()

    def latest(self, node: str, asker: Hashable, now: datetime) -> Scrape | None:
        """If the last scrape is stale, another is taken and `asker` is woken for it."""
        scrape = self._scrapes.get(node)
        if scrape is None or scrape.stale_at <= now:
            if node not in self._askers:
                self._queue.add(node)
            self._askers.setdefault(node, set()).add(asker)
        return scrape

    async def _refresh(self, node: str) -> float | None:
        if node not in self._askers:
            self._scrapes.pop(node, None)
            self._addresses.pop(node, None)
            return None
        scrape, earlier = await self.read(node), self._scrapes.get(node)
        if scrape.error:
            scrape = replace(scrape, failures=(earlier.failures if earlier else 0) + 1)
        self._scrapes[node] = scrape
        for asker in self._askers.pop(node):
            self._wake(asker)
        return (scrape.stale_at - scrape.at).total_seconds() + _FORGET_SECONDS

    async def read(self, node: str) -> Scrape:
        began = datetime.now(UTC)
        try:
            idle = await self._try_addresses(node)
        except PodshedError as error:
            _READS.labels("failed").inc()
            return Scrape(datetime.now(UTC), error=f"can't read the kubelet of node {node}: {error}")
        _READS.labels("ok").inc()
        return Scrape(began, idle)

    async def _try_addresses(self, node: str) -> frozenset[Kind]:
        urls = self._addresses.pop(node, None)
        urls = urls or (await self._client.get(NODES, None, node, into=Node)).kubelet_urls("/metrics")
        token, causes = await self._metrics_token(), {}
        for url in urls:
            try:
                metrics = await self._get_metrics(url, token)
                check_node_name(metrics, node)
                idle = idle_kinds(metrics)
            except _Denied:
                raise
            except (PodshedError, aiohttp.ClientError, TimeoutError) as error:
                causes[url.host or ""] = _cause(error)
                continue
            if node in self._askers:  # or nothing would forget them
                self._addresses[node] = list(dict.fromkeys([url, *urls]))
            return idle
        raise PodshedError(_summary(causes))

    async def _get_metrics(self, url: URL, token: str) -> bytes:
        headers = {"Authorization": f"Bearer {token}"}
        async with self._client.http.get(
            url,
            headers=headers,
            ssl=self._tls,
            timeout=_TIMEOUT,
            allow_redirects=False,
        ) as response:
            if response.status == 401:
                self._token_until = 0.0
            if response.status != 200:
                kind = _Denied if response.status in (401, 403) else PodshedError
                raise kind(f"it answered {response.status} to account {METRICS_ACCOUNT}")
            if (body := await read_body(response, METRICS_BYTES)) is None:
                raise PodshedError(f"its metrics are larger than {METRICS_BYTES >> 20} MiB")
            return body

    async def _metrics_token(self) -> str:
        """A kubelet's certificate is often self-signed, so it never sees the evicter's own token."""
        if time.monotonic() >= self._token_until:
            path = SERVICE_ACCOUNTS.path(self._namespace, METRICS_ACCOUNT, "token")
            body = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
            self._token = (await self._client.request("POST", path, body=body, into=Json))["status"]["token"]
            self._token_until = time.monotonic() + _TOKEN_SECONDS / 2
        return self._token


def _summary(causes: Mapping[str, str]) -> str:
    """The same whichever address was tried first. An answer says more than a silence."""
    if not causes:
        return "the node has no usable address"
    hosts = sorted(causes)
    cause = next((causes[host] for host in hosts if causes[host] != _UNREACHABLE), _UNREACHABLE)
    return f"{cause} (tried {', '.join(hosts)})"


def _cause(error: Exception) -> str:
    """In words that stay the same from one try to the next, since they are stored on pods."""
    if isinstance(error, PodshedError):
        return str(error)
    if isinstance(error, aiohttp.ClientSSLError):
        return "its certificate is not trusted"
    if isinstance(error, TimeoutError | aiohttp.ClientConnectorError):
        return _UNREACHABLE
    return "the connection broke"
