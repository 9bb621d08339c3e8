"""The little of every PodRecord that the leader keeps in memory."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from podshed.history.record import POD_RECORDS
from podshed.kube.client import Client
from podshed.kube.informer import Informer
from podshed.kube.objects import Fields, PodKey
from podshed.service.tasks import together


class _Metadata(Fields, frozen=True):
    namespace: str
    name: str
    uid: str
    resource_version: str


class _Pod(Fields, frozen=True):
    name: str
    uid: str


class _Spec(Fields, frozen=True):
    pod: _Pod
    session_count: int = 0
    closed: datetime | None = None


class _Progress(Fields, frozen=True):
    digest: str = ""
    requests: tuple[Fields, ...] = ()
    unsent: tuple[Fields, ...] = ()


class Entry(Fields, frozen=True):
    metadata: _Metadata
    spec: _Spec
    progress: _Progress = _Progress()

    @property
    def key(self) -> PodKey:
        return PodKey(self.metadata.namespace, self.spec.pod.name, self.spec.pod.uid)

    @property
    def has_work(self) -> bool:
        return bool(self.progress.requests or self.progress.unsent)


class RecordIndex:
    def __init__(
        self, client: Client, scopes: Sequence[str | None], on_change: Callable[[PodKey], None]
    ) -> None:
        self._on_change = on_change
        self._by_pod: dict[str, Entry] = {}
        self.informers = [
            Informer(client, POD_RECORDS, scope, into=Entry, on_change=self._changed) for scope in scopes
        ]

    async def run(self) -> None:
        await together(*(informer.run() for informer in self.informers))

    def get(self, key: PodKey) -> Entry | None:
        return self._by_pod.get(key.uid)

    def __iter__(self) -> Iterator[Entry]:
        return iter(list(self._by_pod.values()))

    def __len__(self) -> int:
        return len(self._by_pod)

    def _changed(self, entry: Entry) -> None:
        uid, known = entry.metadata.uid, self.get(entry.key)
        if any(uid in informer.objects for informer in self.informers):
            self._by_pod[entry.spec.pod.uid] = entry
        elif known and known.metadata.uid == uid:
            del self._by_pod[entry.spec.pod.uid]
        self._on_change(entry.key)
