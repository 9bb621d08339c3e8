"""How long work waits when the leading evicter dies, and how long a frozen recorder stays in service."""

import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from bench.report import Row
from devtools.shell import DevError
from tests.cluster.harness import Cluster, Installation, audit_log, build, evictions, name_of, wait_until
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.node import process_of

TARGETS = {signal.SIGKILL: 20, signal.SIGTERM: 3}
EXECS_A_SECOND = 3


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
        [pod] = cluster.start(build.pod("entered", build.labelled({"test-policy": "mark"})))
        rounds = max(1, round(3 * scale))
        worst = max(_frozen_for(installation, cluster, name_of(pod)) for _ in range(rounds))
        result = f"{worst:.1f} s, the worst of {rounds}"
        yield Row("a recorder frozen, to the last exec that it is sent", result, "within 10 s", worst <= 10)


def _frozen_for(installation: Installation, cluster: Cluster, pod: str) -> float:
    """The audit log shows which execs waited for the frozen recorder in vain."""
    installation.wait_ready()
    with ThreadPoolExecutor(64) as pool, installation.frozen(installation.pods("recorder")[0]):
        frozen = datetime.now(UTC)
        for _ in range(15 * EXECS_A_SECOND):
            pool.submit(cluster.exec, pod, "true")
            time.sleep(1 / EXECS_A_SECOND)
        pool.shutdown()
    missed = [
        datetime.fromisoformat(event["requestReceivedTimestamp"])
        for event in audit_log(cluster.namespace, "exec")
        if any(key.startswith("failed-open") for key in event.get("annotations", {}))
    ]
    if not missed or max(missed) < frozen:
        raise DevError("no exec was sent to the frozen recorder, so there is nothing to time")
    return (max(missed) - frozen).total_seconds()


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
