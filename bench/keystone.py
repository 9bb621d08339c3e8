"""How soon a pod is evicted once its status shows a keystone's exit."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from contextlib import aclosing

from bench.report import Row
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS
from podshed.kube.watch import Changed, watch
from tests.cluster.harness import Cluster, build
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.keystone.guards import guard, make_exit

TARGET_SECONDS = 2


def measure(scale: float) -> Iterator[Row]:
    with own_namespace("bench") as cluster:
        delays = asyncio.run(_delays(cluster, max(2, round(10 * scale))))
    yield Row(
        "a keystone's exit in the status, to the eviction",
        f"{statistics.median(delays):.2f} s; the worst of {len(delays)} at once {max(delays):.2f} s",
        f"within {TARGET_SECONDS} s",
        max(delays) <= TARGET_SECONDS,
    )


async def _delays(cluster: Cluster, replicas: int) -> list[float]:
    pods = cluster.start(build.deployment("guarded", guard(), replicas=replicas))
    exited: dict[str, float] = {}
    delays: dict[str, float] = {}
    async with asyncio.timeout(120), Client(load_config()) as client:
        async with aclosing(watch(client, PODS, cluster.namespace, into=Pod)) as changes:
            await anext(changes)  # the listing
            exits = asyncio.gather(*(asyncio.to_thread(make_exit, cluster, pod, 42) for pod in pods))
            async for change in changes:
                if not isinstance(change, Changed):
                    continue
                pod, now = change.object, time.monotonic()
                if any(each.state.terminated or each.restart_count for each in pod.status.container_statuses):
                    exited.setdefault(pod.metadata.uid, now)
                if pod.metadata.deletion_timestamp:
                    delays.setdefault(pod.metadata.uid, now - exited[pod.metadata.uid])
                if len(delays) == replicas:
                    break
        await exits
    return list(delays.values())
