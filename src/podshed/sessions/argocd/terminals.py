"""Joining log lines to sessions, whichever of them comes first.

Every replica reads every line, because any of them may be the one that records the session.
"""

import asyncio
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import structlog
from cachetools import FIFOCache

from podshed.errors import PodshedError
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.workqueue import WorkQueue
from podshed.marks.argocd import default_accounts
from podshed.service.tasks import together
from podshed.sessions.argocd.attribution import attribute
from podshed.sessions.argocd.lines import Terminal, read_terminal
from podshed.sessions.argocd.server_logs import ServerLogs
from podshed.sessions.writer import MarkWriter

# A session that admission missed may come from a cloud's audit log long after its line.
_LOOK_BACK = timedelta(hours=1)
_MAX_TERMINALS = 2000
_HUB_RETRY_SECONDS = 15

log = structlog.get_logger()


@dataclass(frozen=True)
class ArgoCD:
    namespace: str
    selector: str
    accounts: Collection[str] = ()
    kubeconfig: Path | None = None  # of the cluster where it runs, if that is another


async def _hub(kubeconfig: Path) -> Client:
    """Sessions are recorded meanwhile, without the names."""
    while True:
        try:
            return Client(load_config(kubeconfig))
        except PodshedError as error:
            log.warning("can't read the kubeconfig of Argo CD's cluster", error=str(error))
        await asyncio.sleep(_HUB_RETRY_SECONDS)


class Terminals:
    def __init__(
        self, client: Client, writer: MarkWriter, argocd: ArgoCD, namespaces: Collection[str]
    ) -> None:
        self._writer, self._argocd, self._namespaces = writer, argocd, namespaces
        self._accounts = argocd.accounts or default_accounts(argocd.namespace)
        self._recent = FIFOCache[Terminal, None](_MAX_TERMINALS)
        self._queue = WorkQueue(self._attribute, workers=2)
        self._client = client

    async def run(self) -> None:
        await together(self._follow_logs(), self._queue.run())

    async def _follow_logs(self) -> None:
        argocd = self._argocd
        async with (
            await _hub(argocd.kubeconfig) if argocd.kubeconfig else nullcontext(self._client) as client
        ):
            await ServerLogs(client, argocd.namespace, argocd.selector, _LOOK_BACK, self._read).run()

    def notice_session(self, namespace: str, pod: str) -> None:
        """Call once the session is stored."""
        if self._of_pod(namespace, pod):
            self._queue.add((namespace, pod))

    def _read(self, line: bytes) -> None:
        terminal = read_terminal(line, self._argocd.namespace)
        if terminal is None or terminal in self._recent:
            return
        if not self._namespaces or terminal.namespace in self._namespaces:
            self._recent[terminal] = None
            self._queue.add((terminal.namespace, terminal.pod))

    def _of_pod(self, namespace: str, pod: str) -> list[Terminal]:
        return [found for found in self._recent if found.pod == pod and found.namespace == namespace]

    async def _attribute(self, pod: tuple[str, str]) -> None:
        await self._writer.update(*pod, lambda _, marks: attribute(marks, self._of_pod(*pod), self._accounts))
