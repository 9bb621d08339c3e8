"""How soon the command answers."""

import statistics
import time
from collections.abc import Iterator

from bench.report import Row
from devtools.shell import run


def measure(scale: float) -> Iterator[Row]:
    seconds = []
    for _ in range(max(3, round(15 * scale))):
        started = time.perf_counter()
        run("podshed", "--help")
        seconds.append(time.perf_counter() - started)
    median = statistics.median(seconds)
    yield Row("`podshed --help`", f"median {median:.2f} s", "under 0.3 s", median < 0.3)
