"""How soon an executor reacts to its condition, and what a whole action costs."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing

import msgspec

from bench.report import Row, percentile
from podshed.actions.executor.execution import Execution
from podshed.actions.executor.task import parse_task
from podshed.actions.spec import RESOURCE_ACTIONS, Action, ActionOutline
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.objects import Json
from podshed.kube.resources import CONFIG_MAPS
from podshed.kube.watch import Changed, watch
from tests.cluster.actions.support import action, config_map, opt_in
from tests.cluster.harness.namespace import own_namespace


def measure(scale: float) -> Iterator[Row]:
    with own_namespace("bench") as cluster:
        opt_in(cluster)
        reactions = [asyncio.run(_reaction(cluster.namespace, n)) for n in range(max(round(20 * scale), 2))]
        wholes = [asyncio.run(_whole_action(cluster.namespace, n)) for n in range(max(round(7 * scale), 1))]
    slowest = max(reactions)
    result = f"median {percentile(reactions, 50) * 1000:.0f} ms, slowest {slowest * 1000:.0f} ms"
    yield Row("An executor reacts to its condition", result, "within 1 s", slowest < 1)
    yield Row(
        "A ResourceAction that awaits nothing, until it has finished",
        "{:.1f} s ({:.1f} to {:.1f})".format(*(percentile(wholes, rank) for rank in (50, 25, 75))),
    )


async def _reaction(namespace: str, number: int) -> float:
    name = f"awaited-{number}"
    manifest = action(name, "create", config_map(name), successCondition="data.done")
    parsed = msgspec.convert({**manifest, "metadata": {"namespace": namespace}}, Action)
    performed = asyncio.Event()
    async with asyncio.timeout(60), Client(load_config()) as client:
        running = asyncio.create_task(Execution(client, parsed, parse_task(parsed), performed.set).run())
        await performed.wait()
        await asyncio.sleep(0.2)  # or the first look would find it
        began = time.monotonic()
        await client.patch(CONFIG_MAPS, namespace, name, {"data": {"done": "yes"}}, into=Json)
        result = await running
        assert result.phase == "Succeeded", result
        return time.monotonic() - began


async def _whole_action(namespace: str, number: int) -> float:
    manifest = action(f"whole-{number}", "create", config_map("made-"))
    async with asyncio.timeout(60), Client(load_config()) as client:
        began = time.monotonic()
        made = await client.create(RESOURCE_ACTIONS, namespace, manifest, into=ActionOutline)
        since = made.metadata.resource_version
        async with aclosing(
            watch(client, RESOURCE_ACTIONS, namespace, into=ActionOutline, since=since)
        ) as events:
            async for event in events:
                if isinstance(event, Changed) and event.object.status.finished:
                    assert event.object.status.phase == "Succeeded", event.object.status
                    break
        return time.monotonic() - began
