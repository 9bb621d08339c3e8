"""The evicter's cost among 10,000 pods, first unmarked and then tainted."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from bench.report import Row
from devtools import audit_feed
from devtools.processes import Process
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.resources import PODS
from tests.cluster.harness import Cluster, Installation, audit_log, build, wait_until
from tests.cluster.harness.installation import changing
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.node import process_of
from tests.cluster.history.receivers import receiving

EVICTER = "system:serviceaccount:podshed:podshed-evicter"
TAINT = {"metadata": {"labels": {"podshed.dev/taint": "evict"}}}
CALLS_AT_ONCE = 16


@dataclass(frozen=True)
class Cost:
    start_seconds: float
    peak_megabytes: float
    idle_millicores: float
    idle_writes: int


def measure(scale: float) -> Iterator[Row]:
    # At under 2 millicores, idle CPU varies by a third between spans of 20 s, so the span is longer.
    count, idle = max(10, round(10_000 * scale)), max(2, 60 * scale)
    tenth = count // 10
    with (
        changing() as installation,
        own_namespace("bench") as cluster,
        receiving(installation, "siem") as siem,
    ):
        installation.upgrade({"notify": [{"secretName": "siem", "format": "cloudevents"}]})

        def create(client: Client, name: str) -> Awaitable[object]:
            pod = build.pod(name, build.unscheduled())
            return client.create(PODS, cluster.namespace, pod, into=msgspec.Raw)

        def taint(client: Client, name: str) -> Awaitable[object]:
            return client.patch(PODS, cluster.namespace, name, TAINT, into=msgspec.Raw)

        assert not audit_feed.is_on(), "with an audit feed's policy, the log leaves the evicter's writes out"
        none = _fresh_evicter(installation, tainted=0, idle=idle)
        for_each(range(count), create)
        unmarked = _fresh_evicter(installation, tainted=0, idle=idle)
        label = f"evicter with {count:,} unmarked pods against none"
        yield _ratio(f"{label}: memory", unmarked.peak_megabytes, none.peak_megabytes, "MB", 1.1)
        yield _ratio(f"{label}: idle CPU", unmarked.idle_millicores, none.idle_millicores, "millicores", 1.1)

        for_each(range(tenth), taint)
        _wait_until_reconciled(installation, tenth)
        few = _fresh_evicter(installation, tainted=tenth, idle=0)
        for_each(range(tenth, count), taint)
        _wait_until_reconciled(installation, count)
        wait_until(lambda: len(siem.accepted) >= count, "every taint to be notified", timeout=900)
        wait_until(lambda: not _unsent(cluster), "every delivery to be noted", timeout=900, interval=20)
        busy_peak = process_of(installation.leader()).peak_megabytes()
        many = _fresh_evicter(installation, tainted=count, idle=idle)

    label = f"evicter with {count:,} tainted pods"
    peak = max(busy_peak, many.peak_megabytes)
    both = f"{busy_peak:.0f} MB as they arrive, {many.peak_megabytes:.0f} MB after a restart"
    yield Row(f"{label}: peak memory", both, "under 90 MB", peak < 90)
    yield _ratio(f"{label}: start-up against {tenth:,}", many.start_seconds, few.start_seconds, "s", 12)
    writes = f"{many.idle_writes} in {idle:.0f} s, at {many.idle_millicores:.1f} millicores"
    yield Row(f"{label}: writes while nothing changes", writes, "none", many.idle_writes == 0)


def _unsent(cluster: Cluster) -> str:
    listed = cluster.kubectl("get", "podrecords", "--output=jsonpath={.items[*].progress.unsent[*].key}")
    return str(listed.stdout)


def _ratio(measure: str, value: float, base: float, unit: str, limit: float) -> Row:
    result = f"{value / base:.2f} x ({value:.1f} against {base:.1f} {unit})"
    return Row(measure, result, f"at most {limit} x", value / base <= limit)


def for_each(numbers: range, call: Callable[[Client, str], Awaitable[object]]) -> None:
    names = (f"pod-{number}" for number in numbers)

    async def work(client: Client) -> None:
        for name in names:
            await call(client, name)

    async def everything() -> None:
        async with Client(load_config()) as client:
            await asyncio.gather(*(work(client) for _ in range(CALLS_AT_ONCE)))

    asyncio.run(everything())


def _wait_until_reconciled(installation: Installation, tainted: int) -> None:
    """No controller owns the pods, so each counts as blocked once the evicter has dealt with it."""
    pod = installation.leader()

    def reconciled() -> bool:
        try:
            samples = installation.metrics(pod)
        except OSError:
            return False
        blocked = sum(sample.value for sample in samples if sample.name == "podshed_blocked_pods")
        queued = [sample.value for sample in samples if sample.name == "podshed_queued_pods"]
        return blocked >= tainted and queued == [0]

    wait_until(reconciled, f"the evicter to deal with {tainted} pods", timeout=900, interval=0.1)


def _fresh_evicter(installation: Installation, tainted: int, idle: float) -> Cost:
    installation.scale("evicter", 0)
    installation.kubectl("scale", "deployment/podshed-evicter", "--replicas=1")
    process = wait_until(lambda: process_of(installation.leader()), interval=0.1)
    _wait_until_reconciled(installation, tainted)
    start_seconds = process.age_seconds()

    time.sleep(min(idle, 3))  # for the checks that it makes once
    since, cpu = datetime.now(UTC), _cpu_nanoseconds(process)
    time.sleep(idle)
    millicores = (_cpu_nanoseconds(process) - cpu) / 1e6 / idle if idle else 0
    writes = sum(
        event["user"]["username"] == EVICTER and datetime.fromisoformat(event["stageTimestamp"]) > since
        for event in audit_log()
    )
    return Cost(start_seconds, process.peak_megabytes(), millicores, writes)


def _cpu_nanoseconds(process: Process) -> int:
    """The usual counters tick every 10 ms, which is too coarse for an idle process."""
    return sum(
        int(file.read_text().split()[0]) for file in Path(f"/proc/{process.pid}").glob("task/*/schedstat")
    )
