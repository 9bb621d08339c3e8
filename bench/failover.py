"""How long work waits when the leading evicter dies."""

import signal
from collections.abc import Iterator
from datetime import UTC, datetime

from bench.report import Row
from tests.cluster.harness import Cluster, Installation, build, evictions, name_of, wait_until
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.node import process_of

TARGETS = {signal.SIGKILL: 20, signal.SIGTERM: 3}


def measure(scale: float) -> Iterator[Row]:
    with changing() as installation, own_namespace("bench") as cluster:
        installation.upgrade({"policy": {"linger": "0s", "keep": []}})
        for number, target in TARGETS.items():
            rounds = max(1, round(2 * scale))
            worst = max(_gap(installation, cluster, number, f"due-{number:d}-{n}") for n in range(rounds))
            yield Row(
                f"leader killed with {number.name}, to the next eviction",
                f"{worst:.1f} s, the worst of {rounds}",
                f"within {target} s",
                worst <= target,
            )


def _gap(installation: Installation, cluster: Cluster, number: signal.Signals, name: str) -> float:
    installation.wait_ready()
    leader = installation.leader()
    process = process_of(leader)
    killed = datetime.now(UTC)
    process.signal(number)
    wait_until(lambda: not process.is_alive(), interval=0.01)
    # Only now is there work, so the old leader can't have done it.
    cluster.apply(build.pod(name, build.unscheduled(), build.labelled({"podshed.dev/taint": "evict"})))
    evicted: datetime = wait_until(lambda: evictions(cluster.namespace).get(name))
    installation.kubectl("delete", "pod", name_of(leader))  # its restarts would slow the next round
    return (evicted - killed).total_seconds()
