"""Trying the kubelets before any session depends on them, and leaving the result where `doctor` finds it."""

import asyncio
import random
from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec
import structlog

from podshed.installation import KUBELET_KEY, STATE_CONFIG_MAP, KubeletCheck
from podshed.kube.client import Client, KubeError
from podshed.kube.configmaps import apply_key
from podshed.kube.nodes import Node
from podshed.kube.resources import NODES
from podshed.sessions.ends.kubelet import Kubelets

SAMPLE_SIZE = 50

_AT_ONCE = 8
_NAMED = 5
_SHORTEST_SECONDS = 30

log = structlog.get_logger()


def sample(ready: Sequence[str], first: Collection[str], chance: random.Random) -> list[str]:
    """Every node of a small cluster. Of a large one, those in `first`, and others that differ each time."""
    shuffled = chance.sample(ready, len(ready))
    return sorted(sorted(shuffled, key=lambda name: name not in first)[:SAMPLE_SIZE])


def summarize(own_node: str, nodes: Sequence[Node], errors: Mapping[str, str]) -> KubeletCheck:
    """`errors` has each node that was tried, with "" if its kubelet was read."""
    failures = sorted(filter(None, errors.values()))
    not_ready = sorted(node.metadata.name for node in nodes if not node.ready)
    return KubeletCheck(
        node=own_node,
        error=failures[0] if failures else "",
        nodes=len(nodes),
        tried=len(errors),
        failed=len(failures),
        more_errors=tuple(failures[1:_NAMED]),
        not_ready=len(not_ready),
        not_ready_names=tuple(not_ready[:_NAMED]),
    )


async def check_kubelets(
    client: Client, namespace: str, own_node: str, kubelets: Kubelets, state: Callable[[], Mapping[str, str]]
) -> None:
    slots, chance = asyncio.Semaphore(_AT_ONCE), random.Random()
    errors: dict[str, str] = {}

    async def error_of(name: str) -> str:
        async with slots:
            return (await kubelets.read(name)).error

    async def check() -> KubeletCheck:
        nonlocal errors
        try:
            nodes = await client.list(NODES, None, into=Node)
        except KubeError as error:
            return KubeletCheck(own_node, f"the evicter can't list nodes: {error}", nodes=0, tried=0)
        # One that has failed stays in the sample, or `doctor` would report it only now and then.
        failing = {name for name, error in errors.items() if error}
        names = sample([node.metadata.name for node in nodes if node.ready], {own_node, *failing}, chance)
        errors = dict(zip(names, await asyncio.gather(*map(error_of, names)), strict=True))
        return summarize(own_node, nodes, errors)

    while True:
        result = await check()
        if state().get(KUBELET_KEY) != (text := msgspec.json.encode(result).decode()):
            try:
                await apply_key(client, namespace, STATE_CONFIG_MAP, KUBELET_KEY, text)
            except KubeError as failure:
                log.warning("can't store the kubelet check", error=str(failure))
        # The more a round costs, the longer until the next.
        await asyncio.sleep(_SHORTEST_SECONDS + 2 * result.tried + result.nodes / 10)
