"""Asking a kubelet how many exec and attach streams it has open. At zero, everybody has left."""

import re
import ssl
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from prometheus_client import Counter
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.web import read_body
from podshed.kube.client import Client
from podshed.kube.objects import Json
from podshed.kube.queueing import WorkQueue
from podshed.kube.resources import NODES, SERVICE_ACCOUNTS
from podshed.marks.installation import METRICS_ACCOUNT
from podshed.marks.records import Kind

READ_EVERY = timedelta(seconds=2)
METRICS_BYTES = 32 * 1024 * 1024

_TOKEN_SECONDS = 600
_FORGET_SECONDS = 60
_TIMEOUT = aiohttp.ClientTimeout(total=10, sock_connect=3)
_SERIES = re.compile(rb"^kubelet_http_inflight_requests\{(.*)\} (\S+)", re.MULTILINE)
_STREAM_KINDS: tuple[Kind, ...] = ("exec", "attach")

_READS = Counter("podshed_kubelet_reads", "Reads of a kubelet's count of open streams.", ["result"])
_READS.labels("ok")
_READS.labels("failed")


@dataclass(frozen=True)
class Reading:
    at: datetime  # taken before the request: the count is no older than this
    idle: frozenset[Kind] = frozenset()
    error: str = ""


def idle_kinds(metrics: bytes) -> frozenset[Kind]:
    """A kind has no series until its first stream, but the scrape itself always has one."""
    series = _SERIES.findall(metrics)
    if not series:
        raise PodshedError("its metrics have no kubelet_http_inflight_requests")
    busy = [labels for labels, count in series if count != b"0"]
    return frozenset(
        kind for kind in _STREAM_KINDS if not any(f'path="{kind}"'.encode() in labels for labels in busy)
    )


class Kubelets:
    """Reads in the background, so that a node that doesn't answer holds up no other pod."""

    def __init__(self, client: Client, namespace: str, wake: Callable[[Any], None], *, verify: bool) -> None:
        self._client, self._namespace, self._wake = client, namespace, wake
        self._tls = ssl.create_default_context(cadata=(client.config.ca or b"").decode()) if verify else None
        self._queue = WorkQueue(self._refresh, workers=32)
        self._readings: dict[str, Reading] = {}
        self._addresses: dict[str, URL] = {}
        self._askers: dict[str, set[Hashable]] = {}
        self._token, self._token_until = "", 0.0

    async def run(self) -> None:
        await self._queue.run()

    def latest(self, node: str, asker: Hashable, now: datetime) -> Reading | None:
        """If the last reading is stale, another is taken and `asker` is woken for it."""
        reading = self._readings.get(node)
        if reading is None or reading.at + READ_EVERY <= now:
            if node not in self._askers:
                self._queue.add(node)
            self._askers.setdefault(node, set()).add(asker)
        return reading

    async def _refresh(self, node: str) -> float | None:
        if node not in self._askers:
            self._readings.pop(node, None)
            self._addresses.pop(node, None)
            return None
        self._readings[node] = await self.read(node)
        for asker in self._askers.pop(node):
            self._wake(asker)
        return _FORGET_SECONDS

    async def read(self, node: str) -> Reading:
        began = datetime.now(UTC)
        try:
            idle = idle_kinds(await self._scrape(node))
        except (PodshedError, aiohttp.ClientError, TimeoutError) as error:
            self._addresses.pop(node, None)
            _READS.labels("failed").inc()
            return Reading(datetime.now(UTC), error=f"can't read the kubelet of node {node}: {_cause(error)}")
        _READS.labels("ok").inc()
        return Reading(began, idle)

    async def _scrape(self, node: str) -> bytes:
        if node not in self._addresses:
            self._addresses[node] = _metrics_url(await self._client.get(NODES, None, node, into=Json))
        headers = {"Authorization": f"Bearer {await self._metrics_token()}"}
        async with self._client.http.get(
            self._addresses[node],
            headers=headers,
            ssl=self._tls or False,
            timeout=_TIMEOUT,
            allow_redirects=False,
        ) as response:
            if response.status == 401:
                self._token_until = 0.0
            if response.status != 200:
                raise PodshedError(f"it answered {response.status} to account {METRICS_ACCOUNT}")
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


def _metrics_url(node: Json) -> URL:
    status = node.get("status", {})
    addresses = {each["type"]: each["address"] for each in reversed(status.get("addresses") or ())}
    host = addresses.get("InternalIP") or addresses.get("ExternalIP") or addresses.get("Hostname")
    port = status.get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port")
    try:
        return URL.build(scheme="https", host=host or "", port=port or 10250, path="/metrics")
    except ValueError as error:
        raise PodshedError("the node has no usable address") from error


def _cause(error: Exception) -> str:
    """In words that stay the same from one try to the next, since they are stored on pods."""
    if isinstance(error, PodshedError):
        return str(error)
    if isinstance(error, aiohttp.ClientSSLError):
        return "its certificate is not trusted"
    if isinstance(error, TimeoutError | aiohttp.ClientConnectorError):
        return "it can't be reached"
    return "the connection broke"
