"""The evicter: the replica that holds the Lease reconciles marked pods, and the other stands by."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from prometheus_client import REGISTRY, Gauge
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podshed.errors import PodshedError
from podshed.evicter.deferred_sessions import DeferredSessions
from podshed.evicter.history import History
from podshed.evicter.keystones import Keystones
from podshed.evicter.kubelet_check import check_kubelets
from podshed.evicter.pauses import Pauses
from podshed.evicter.pod_cache import PodCache, scopes
from podshed.evicter.reconciler import Reconciler
from podshed.evicter.witnesses import Witnesses
from podshed.eviction.blockers import is_paused
from podshed.eviction.causes import Blocked, Cause
from podshed.eviction.pod_evicter import PodEvicter
from podshed.eviction.reporter import Reporter
from podshed.history.notify.channel import start_counting
from podshed.history.notify.formats import Message
from podshed.history.notify.notifier import Notifier
from podshed.history.notify.post import new_session, post
from podshed.history.notify.receivers import Receiver
from podshed.history.retention import Retention
from podshed.history.store import RecordStore
from podshed.installation import STATE_CONFIG_MAP
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.events import Events
from podshed.kube.informer import config_map_informer
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import ConfigMap, Pod, PodKey
from podshed.kube.workqueue import WorkQueue
from podshed.marks import keys
from podshed.marks.deferred import Deferred
from podshed.policy.informer import PolicyInformer
from podshed.policy.pause import PAUSE_KEY, read_pause
from podshed.service.probes import serve_probes
from podshed.service.tasks import together
from podshed.sessions.ends.closer import SessionCloser
from podshed.sessions.ends.kubelet import Kubelets
from podshed.sessions.witness.container import WitnessSettings

LEASE_NAME = "podshed-evicter"

_WORKERS = 16
_LEADER = Gauge("podshed_leader", "1 on the replica that holds the Lease.")


@dataclass(frozen=True)
class Settings:
    namespace: str
    namespaces: tuple[str, ...]
    settle: timedelta
    verify_kubelets: bool
    node: str
    port: int
    witness: WitnessSettings | None
    retention: Retention | None  # with none, no history is kept
    receivers: tuple[Receiver, ...]


async def run_evicter(settings: Settings) -> None:
    start_counting(settings.receivers)
    async with Client(load_config()) as client, new_session() as http:
        events = Events(client, "podshed-evicter")
        policy = PolicyInformer(client, settings.namespace, settings.namespaces, events)
        lease = Lease(client, settings.namespace, LEASE_NAME)
        _LEADER.set_function(lambda: lease.held)

        async def deliver(receiver: Receiver, message: Message) -> None:
            await post(http, receiver.folder, message)

        async def serve_term() -> None:
            await _Term(client, lease, events, policy, Notifier(settings.receivers, deliver), settings).run()

        async def lead() -> None:
            await policy.synced.wait()
            await lease.lead(serve_term)

        await together(
            lead(),
            serve_probes(settings.port, policy.synced.is_set),
            events.run(),
            policy.run(),
        )


class _Term(Collector):
    """One stretch as the leader. It starts from nothing but what is stored in the cluster."""

    def __init__(
        self,
        client: Client,
        lease: Lease,
        events: Events,
        policy: PolicyInformer,
        notifier: Notifier,
        settings: Settings,
    ) -> None:
        self._client, self._policy, self._settings = client, policy, settings
        self._queue: WorkQueue[PodKey] = WorkQueue(self._reconcile, workers=_WORKERS)
        self._pods = PodCache(client, settings.namespaces, self._pod_changed)
        self._state = config_map_informer(client, settings.namespace, STATE_CONFIG_MAP, self._state_changed)
        self._pause_text: str | None = None
        self._kubelets = Kubelets(client, settings.namespace, self._wake, verify=settings.verify_kubelets)
        self._reporter = Reporter(events)
        keystones = Keystones(client, lease, events, settings.namespace, self._state_data)
        self._deferred = deferred = DeferredSessions(client, lease, events, settings.namespace, self._defer)
        records, served = RecordStore(client, lease.check), scopes(settings.namespaces)
        self._history = History(client, records, events, served, self._pods, notifier, settings.retention)
        self._notifier, self._pauses = notifier, Pauses(client, events, settings.namespace, notifier)
        pod_evicter = PodEvicter(
            client,
            lease,
            self._reporter,
            keystones,
            self._paused,
            deferred.pod_uids,
            self._history.before_eviction,
            self._wake,
        )
        sessions = SessionCloser(self._kubelets, settings.settle)
        witnesses = Witnesses(client, lease, events, settings.witness)
        self._reconciler = Reconciler(
            client, lease, events, policy, self._pods, deferred, sessions, witnesses, keystones, pod_evicter
        )

    async def run(self) -> None:
        async def work() -> None:
            await self._state.synced.wait()  # there may be a pause
            home, node = self._settings.namespace, self._settings.node
            await together(
                self._queue.run(), check_kubelets(self._client, home, node, self._kubelets, self._state_data)
            )

        self._policy.on_change = self._revisit_all
        REGISTRY.register(self)
        try:
            watches = self._state.run(), self._deferred.informer.run(), self._pods.run()
            history = self._history.run(), self._pauses.run(), self._notifier.run()
            await together(*watches, *history, self._kubelets.run(), work())
        finally:
            REGISTRY.unregister(self)
            self._policy.on_change = lambda: None
            self._reporter.stop_counting()

    def _defer(self, key: PodKey, waiting: Sequence[Deferred]) -> None:
        self._wake(key)
        self._history.notice_deferred(key, waiting)

    async def _reconcile(self, key: PodKey) -> float | None:
        return await self._reconciler.reconcile(key)

    def _wake(self, key: PodKey) -> None:
        self._queue.add(key, urgent=True)

    def _pod_changed(self, pod: Pod) -> None:
        self._queue.add(PodKey.of(pod), urgent=keys.KEYSTONE_LABEL in pod.metadata.labels)
        self._history.notice(pod)

    def _revisit_all(self) -> None:
        for pod in self._pods.all():
            self._queue.add(PodKey.of(pod))

    def _state_data(self) -> dict[str, str]:
        return next((found.data for found in self._state.objects.values()), {})

    def _state_changed(self, _: ConfigMap) -> None:
        self._pauses.notice()
        if (text := self._state_data().get(PAUSE_KEY)) != self._pause_text:
            self._pause_text = text
            self._revisit_all()

    def _paused(self, now: datetime) -> Blocked | None:
        """In doubt, evictions are paused."""
        if self._state.error:
            return Cause.PAUSE_UNKNOWN(now + timedelta(seconds=2), name=STATE_CONFIG_MAP)
        try:
            return is_paused(read_pause(self._state_data()), now)
        except PodshedError as error:
            return Cause.PAUSE_UNREADABLE(error=str(error))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = Counter(
            (key, pod.metadata.labels.get(key))
            for pod in self._pods.all()
            for key in (keys.SESSION_LABEL, keys.TAINT_LABEL)
        )
        marked = GaugeMetricFamily(
            "podshed_marked_pods", "Marked pods: active, completed, or taint- and the taint.", labels=["mark"]
        )
        for value in ("active", "completed"):
            marked.add_metric([value], counts[keys.SESSION_LABEL, value])
        for value in keys.TAINTS:
            marked.add_metric([f"taint-{value}"], counts[keys.TAINT_LABEL, value])
        yield marked
        now = datetime.now(UTC)
        yield self._reporter.overdue(now)
        paused = self._paused(now) is not None
        yield GaugeMetricFamily("podshed_paused", "1 while evictions are paused.", paused)
        yield GaugeMetricFamily(
            "podshed_deferred_sessions", "Sessions that their pods' marks still lack.", self._deferred.count
        )
        if self._settings.retention:
            yield GaugeMetricFamily("podshed_records", "PodRecords in the cluster.", len(self._history.index))
        yield GaugeMetricFamily("podshed_queued_pods", "Pods that wait for a pass.", len(self._queue))
        yield GaugeMetricFamily(
            "podshed_failing_watches", "Pod watches that fail.", self._pods.failing_watches
        )
