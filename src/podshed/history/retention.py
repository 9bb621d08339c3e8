"""Which records to delete. One whose pod is still there and marked is never among them."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from podshed.history.index import Entry


@dataclass(frozen=True)
class Retention:
    keep_for: timedelta
    max_records: int


def surplus(
    entries: Iterable[Entry], retention: Retention, now: datetime
) -> Iterator[tuple[Entry, Literal["age", "count"]]]:
    by_namespace: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.spec.closed and entry.spec.closed + retention.keep_for <= now and not entry.has_work:
            yield entry, "age"
        else:
            by_namespace[entry.metadata.namespace].append(entry)
    counts = {namespace: len(own) for namespace, own in by_namespace.items()}
    for namespace, share in _shares(counts, retention.max_records).items():
        if excess := counts[namespace] - share:
            closed = (each for each in by_namespace[namespace] if each.spec.closed)
            # Tainting pods is easier than entering them, and must not wash the sessions away.
            order = sorted(
                closed, key=lambda each: (each.has_work, each.spec.session_count > 0, each.spec.closed)
            )
            yield from ((entry, "count") for entry in order[:excess])


def _shares(counts: dict[str, int], total: int) -> dict[str, int]:
    """Whoever has the most gives way, so nobody loses a record to a namespace that has more."""
    heap = [(-count, namespace) for namespace, count in counts.items()]
    heapq.heapify(heap)
    for _ in range(sum(counts.values()) - total):
        heapq.heapreplace(heap, (heap[0][0] + 1, heap[0][1]))
    return {namespace: -count for count, namespace in heap}
