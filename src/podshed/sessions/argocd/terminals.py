"""Joining log lines to sessions, whichever of them comes first.

Every replica reads every line, because any of them may be the one that records the session.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from cachetools import FIFOCache

from podshed.kube.client import Client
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


@dataclass(frozen=True)
class ArgoCD:
    namespace: str
    selector: str
    accounts: Collection[str] = ()


class Terminals:
    def __init__(
        self, client: Client, writer: MarkWriter, argocd: ArgoCD, namespaces: Collection[str]
    ) -> None:
        self._writer, self._argocd, self._namespaces = writer, argocd, namespaces
        self._accounts = argocd.accounts or default_accounts(argocd.namespace)
        self._recent = FIFOCache[Terminal, None](_MAX_TERMINALS)
        self._queue = WorkQueue(self._attribute, workers=2)
        self._logs = ServerLogs(client, argocd.namespace, argocd.selector, _LOOK_BACK, self._read)

    async def run(self) -> None:
        await together(self._logs.run(), self._queue.run())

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
