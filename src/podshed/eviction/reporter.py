"""Saying what the evicter does and why it doesn't: in Events, the log and metrics."""

from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

from prometheus_client import Counter, Gauge
from prometheus_client.core import GaugeMetricFamily

from podshed.eviction.causes import WARNING, Blocked
from podshed.eviction.schedule import Due
from podshed.eviction.workloads import Workload
from podshed.kube.events import Events, reference
from podshed.kube.objects import Metadata
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS

_EVICTIONS = Counter(
    "podshed_evictions",
    "Pods evicted for a session, taint or keystone, or deleted by forceAfter.",
    ["source", "forced"],
)
_BLOCKED = Gauge(
    "podshed_blocked_pods", "Pods that podshed would evict, by what stops it.", ["source", "cause"]
)


class _Waiting(NamedTuple):
    gauge: Gauge | None
    cause: str
    since: datetime


class Reporter:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._counted: dict[Hashable, _Waiting] = {}
        _BLOCKED.clear()

    def count(self, key: Hashable, due: Due | None, blocked: Blocked | None) -> None:
        if (earlier := self._counted.pop(key, None)) and earlier.gauge:
            earlier.gauge.dec()
        if due and blocked:
            gauge = _BLOCKED.labels(due.source, blocked.cause.label) if blocked.words else None
            self._counted[key] = _Waiting(gauge, blocked.cause.label, due.first)
            if gauge:
                gauge.inc()

    def overdue(self, now: datetime) -> GaugeMetricFamily:
        earliest: dict[str, datetime] = {}
        for _, cause, since in list(self._counted.values()):
            if since < earliest.get(cause, now):
                earliest[cause] = since
        metric = GaugeMetricFamily(
            "podshed_overdue_seconds",
            "How long ago the longest-waiting pod first fell due, by what stops it now.",
            labels=["cause"],
        )
        for cause, since in earliest.items():
            metric.add_metric([cause], (now - since).total_seconds())
        return metric

    def stop_counting(self) -> None:
        """A standby must not repeat its last figures beside the leader's."""
        _BLOCKED.clear()

    def blocked(self, pod: Metadata, blocked: Blocked) -> None:
        if reason := blocked.cause.event:
            log_about(pod, "eviction blocked", cause=blocked.cause.label, why=blocked.words)
            about = reference(PODS, pod)
            self._events.emit(pod.namespace, about, reason, blocked.words, warning=reason == WARNING)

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
        occasion = f"{pod.uid} {pod.resource_version}"  # a second surge has the words of the first
        for about in dict.fromkeys(filter(None, (reference(PODS, pod), workload.top, workload.owner))):
            self._events.emit(pod.namespace, about, reason, message, warning=warning, occasion=occasion)
