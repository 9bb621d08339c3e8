"""When somebody last entered a namespace. An alert on a counter would miss the first time."""

import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from cachetools import TTLCache
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

_NAMESPACES, _SECONDS = 1000, 3600


class LastEntries(Collector):
    """Anybody may read metrics, so this names only the namespaces that the operator has chosen."""

    def __init__(self) -> None:
        self.globs: Sequence[str] = ()
        self._times = TTLCache[str, float](_NAMESPACES, _SECONDS)

    def note(self, namespace: str) -> None:
        if any(fnmatchcase(namespace, glob) for glob in self.globs):
            self._times[namespace] = time.time()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # Prometheus gives `namespace` to the target.
        metric = GaugeMetricFamily(
            "podshed_last_entry_timestamp_seconds",
            "When this process last recorded a session in one of enteredNamespaces, if within the hour.",
            labels=["pod_namespace"],
        )
        for namespace, at in list(self._times.items()):
            metric.add_metric([namespace], at)
        yield metric


LAST_ENTRIES = LastEntries()
REGISTRY.register(LAST_ENTRIES)
