"""Saying what the evicter does and why it doesn't: in Events, the log and metrics."""

from collections.abc import Hashable

from prometheus_client import Counter, Gauge

from podshed.eviction.blockers import Blocked
from podshed.eviction.schedule import Due
from podshed.eviction.workloads import Workload
from podshed.kube.events import Events, reference
from podshed.kube.objects import Metadata
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS

_EVICTIONS = Counter("podshed_evictions", "Pods evicted, or deleted by forceAfter.", ["source", "forced"])
_BLOCKED = Gauge(
    "podshed_blocked_pods", "Pods that podshed would evict, by what stops it.", ["source", "cause"]
)

# Waiting in line is routine, and shows in the annotation alone.
_ROUTINE = ("turn", "workload", "rate", "surge", "session")
_INTENDED = {"kept": "Kept", "hold": "Held", "pause": "Paused", "dry-run": "DryRun"}


class Reporter:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._counted: dict[Hashable, Gauge] = {}
        _BLOCKED.clear()

    def count(self, key: Hashable, blocked: tuple[Due, Blocked] | None) -> None:
        if earlier := self._counted.pop(key, None):
            earlier.dec()
        if blocked:
            self._counted[key] = _BLOCKED.labels(blocked[0].source, blocked[1].cause)
            self._counted[key].inc()

    def stop_counting(self) -> None:
        """A standby must not repeat its last figures beside the leader's."""
        _BLOCKED.clear()

    def blocked(self, pod: Metadata, blocked: Blocked) -> None:
        if blocked.cause in _ROUTINE:
            return
        log_about(pod, "eviction blocked", cause=blocked.cause, why=blocked.words)
        if reason := _INTENDED.get(blocked.cause):
            self._events.emit(pod.namespace, reference(PODS, pod), reason, blocked.words)
        else:
            self._events.emit(
                pod.namespace, reference(PODS, pod), "EvictionBlocked", blocked.words, warning=True
            )

    def surging(self, pod: Metadata, workload: Workload) -> None:
        log_about(pod, "surge started")
        self._tell(pod, workload, "Replacing", f"starting a replacement before pod {pod.name} is evicted")

    def surge_undone(self, pod: Metadata, workload: Workload, why: str) -> None:
        log_about(pod, "surge undone", why=why)
        message = f"gave pod {pod.name} back to its ReplicaSet: {why}"
        self._tell(pod, workload, "ReplacementUndone", message, warning=True)

    def evicted(self, pod: Metadata, workload: Workload, due: Due, *, forced: bool) -> None:
        _EVICTIONS.labels(due.source, str(forced).lower()).inc()
        owner = f"{workload.top.kind}/{workload.top.name}" if workload.top else None
        log_about(pod, "pod evicted", owner=owner, source=due.source, reason=due.reason, forced=forced)
        if forced:
            message = f"deleted pod {pod.name}, which its disruption budget blocked too long: {due.reason}"
            self._tell(pod, workload, "ForceDeleted", message, warning=True)
        else:
            self._tell(pod, workload, "Evicted", f"evicted pod {pod.name}: {due.reason}")

    def _tell(
        self, pod: Metadata, workload: Workload, reason: str, message: str, warning: bool = False
    ) -> None:
        """The pod will soon be gone, so its owners get the Event too."""
        for about in dict.fromkeys(filter(None, (reference(PODS, pod), workload.top, workload.owner))):
            self._events.emit(pod.namespace, about, reason, message, warning=warning)
