"""Two things timed in turn, so that a machine whose speed drifts slows both alike."""

import random
import statistics
import time
from collections.abc import Callable, Sequence

from bench.report import Row, percentile

Pair = tuple[float, float]


def alternate(
    ours: Callable[[], object], theirs: Callable[[], object], count: int, pause: float
) -> list[Pair]:
    """The pause lets the cluster finish what one call has set off, which would slow the other."""

    def seconds(call: Callable[[], object]) -> float:
        # The kubelet looks at its containers once a second. A fixed pause would always meet one phase.
        time.sleep(pause * random.uniform(1, 2))
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return [(seconds(ours), seconds(theirs)) for _ in range(count)]


def ratio(measure: str, pairs: Sequence[Pair], aim: float) -> Row:
    ratios = [ours / theirs for ours, theirs in pairs]
    median = statistics.median(ratios)
    times = " against ".join(_time(statistics.median(side)) for side in zip(*pairs, strict=True))
    spread = f"{percentile(ratios, 25):.2f} to {percentile(ratios, 75):.2f}"
    return Row(
        measure, f"{median:.2f} x ({spread}; {len(pairs)} pairs), {times}", f"{aim:g} x", median <= aim
    )


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
