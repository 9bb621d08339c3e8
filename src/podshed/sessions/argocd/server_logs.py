"""Following the log of every argocd-server pod, through restarts, rollouts and broken connections."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import aiohttp
import structlog
from prometheus_client import Gauge

from podshed.inputs.times import format_time
from podshed.kube.backoff import backoff
from podshed.kube.client import Client, KubeError, Unreachable
from podshed.kube.informer import Informer
from podshed.kube.objects import ContainerStatus, Pod
from podshed.kube.resources import PODS
from podshed.sessions.argocd.lines import Lines, time_of

# Its name in Argo CD's own manifests, and in its Helm chart.
_CONTAINERS = ("argocd-server", "server")
# A quiet log looks like a dead connection, so silence ends the request and another begins.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=60)

_FOLLOWED = Gauge("podshed_argocd_logs_followed", "argocd-server pods whose log this replica is reading.")

log = structlog.get_logger()


class ServerLogs:
    """`on_line` gets every line of the last `look_back` and all later ones, some more than once."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        selector: str,
        look_back: timedelta,
        on_line: Callable[[bytes], None],
    ) -> None:
        self._client, self._namespace, self._look_back, self._on_line = client, namespace, look_back, on_line
        self._pods = Informer(client, PODS, namespace, into=Pod, on_change=self._notice, labels=selector)
        self._tasks = asyncio.TaskGroup()
        self._read_up_to: dict[str, datetime] = {}  # by UID, for each pod that is being followed

    async def run(self) -> None:
        async with self._tasks:
            await self._pods.run()

    def _notice(self, pod: Pod) -> None:
        uid = pod.metadata.uid
        if uid in self._pods.objects and uid not in self._read_up_to:
            self._read_up_to[uid] = datetime.now(UTC) - self._look_back
            self._tasks.create_task(self._follow(uid))

    async def _follow(self, uid: str) -> None:
        restarts, finished, failures = 0, False, 0
        while pod := self._pods.objects.get(uid):
            server, asked = _server_of(pod), 0.0
            try:
                if server and server.restart_count > restarts:
                    restarts = server.restart_count
                    with suppress(KubeError):  # the node may have removed the last run's log
                        await self._read(pod, server.name, previous="true")
                if server and (server.state.running or (server.state.terminated and not finished)):
                    await self._read(pod, server.name, follow="true")
                    finished = server.state.terminated is not None
                failures = 0
            except KubeError as error:
                failures, asked = failures + 1, error.retry_after or 0.0
                log.warning("can't read argocd-server's log", pod=pod.metadata.name, error=str(error))
            await asyncio.sleep(max(backoff(failures, first=1, longest=15), asked))
        del self._read_up_to[uid]

    async def _read(self, pod: Pod, container: str, **how: str) -> None:
        uid, path = pod.metadata.uid, PODS.path(self._namespace, pod.metadata.name, "log")
        since = format_time(self._read_up_to[uid])
        params = {"container": container, "timestamps": "true", "sinceTime": since, **how}
        lines = Lines()
        try:
            async with self._client.stream("GET", path, params=params, timeout=_TIMEOUT) as response:
                with _FOLLOWED.track_inprogress():
                    async for piece in response.content.iter_any():
                        whole = lines.feed(piece)
                        for line in whole:
                            self._on_line(line)
                        if whole and (reached := time_of(whole[-1])):
                            self._read_up_to[uid] = reached
        except Unreachable as error:
            if not isinstance(error.__cause__, aiohttp.SocketTimeoutError):
                raise


def _server_of(pod: Pod) -> ContainerStatus | None:
    names = [container.name for container in pod.spec.containers]
    name = next((name for name in _CONTAINERS if name in names), names[0])
    return next((status for status in pod.status.container_statuses if status.name == name), None)
