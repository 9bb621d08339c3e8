"""The evicter's part in deferred sessions: it writes them to their pods as soon as it is allowed to."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import msgspec

from podshed.installation import DEFERRED_CONFIG_MAP
from podshed.kube.client import ApiError, Client
from podshed.kube.denials import is_lasting, quote
from podshed.kube.events import Events
from podshed.kube.informer import config_map_informer
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import ConfigMap, Metadata, Pod, PodKey
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS
from podshed.marks.deferred import Deferred, read_deferred, surplus
from podshed.marks.pod import Marks, marks_patch, read_marks
from podshed.marks.summary import fold
from podshed.sessions.deferred_store import DeferredStore
from podshed.sessions.entry import open_session
from podshed.sessions.reports import report_sessions

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 30.0


def with_deferred(marks: Marks, waiting: Sequence[Deferred]) -> Marks:
    """The same however often it is applied, as a leader may die before it has tidied the ConfigMap."""
    for each in waiting:
        known = marks.sessions.get(each.id)
        # A second try at `kubectl debug` has the id of the first.
        if known is None or (not known.open and known.started < each.session.started):
            marks = open_session(marks, each.id, each.session)
    return marks


class DeferredSessions:
    def __init__(
        self,
        client: Client,
        lease: Lease,
        events: Events,
        namespace: str,
        on_change: Callable[[PodKey, Sequence[Deferred]], None],
    ) -> None:
        self._client, self._lease, self._events, self._on_change = client, lease, events, on_change
        self._store = DeferredStore(client, namespace)
        self._by_pod: dict[PodKey, list[Deferred]] = {}
        self.informer = config_map_informer(client, namespace, DEFERRED_CONFIG_MAP, self._load)

    @property
    def count(self) -> int:
        return sum(map(len, self._by_pod.values()))

    def __contains__(self, key: PodKey) -> bool:
        return key in self._by_pod

    def _load(self, _: ConfigMap) -> None:
        before, self._by_pod = self._by_pod, {}
        for stored in self.informer.objects.values():
            for each in read_deferred(stored.data):
                key = PodKey(each.namespace, each.pod, each.session.pod_uid)
                self._by_pod.setdefault(key, []).append(each)
        for key in before | self._by_pod:
            if before.get(key) != self._by_pod.get(key):
                self._on_change(key, self._by_pod.get(key, ()))

    async def pod_uids(self) -> frozenset[str]:
        """Asks the API server, since the watch may lag."""
        return await self._store.pod_uids()

    async def write(self, key: PodKey) -> float:
        """Returns the seconds until the next try. If none is needed, the watch wakes the pod before then."""
        waiting = self._by_pod[key]
        age = (datetime.now(UTC) - waiting[0].session.started).total_seconds()
        delay = min(max(age / 5, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        about = Metadata(key.name, key.namespace, key.uid)
        try:
            pod = await self._client.find(PODS, key.namespace, key.name, into=Pod)
            if pod and pod.metadata.uid == key.uid:
                await self._mark(pod.metadata, waiting)
            else:
                for each in waiting:
                    fields = msgspec.to_builtins(each.session)
                    log_about(about, "deferred session dropped", session=each.id, **fields)
        except ApiError as error:
            if not is_lasting(error):
                raise
            log_about(about, "sessions still deferred", count=len(waiting), error=quote(error))
            waiting = surplus(waiting)
        self._lease.check()
        await self._store.remove(waiting)
        return delay

    async def _mark(self, pod: Metadata, waiting: Sequence[Deferred]) -> None:
        before = read_marks(pod)
        marks = with_deferred(before, waiting)
        if marks != before and (patch := marks_patch(pod, fold(marks).with_origin(pod))):
            self._lease.check()
            await self._client.patch(PODS, pod.namespace, pod.name, patch, into=msgspec.Raw)
            report_sessions(self._events, pod, before, marks)
