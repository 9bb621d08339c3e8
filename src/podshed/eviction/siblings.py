"""Finding a workload's other pods, for `availability` to judge."""

import math
from dataclasses import replace

from cachetools import TTLCache

from podshed.eviction.availability import Siblings, siblings_of
from podshed.eviction.workloads import Workload
from podshed.kube.client import Client
from podshed.kube.nodes import Node
from podshed.kube.objects import Pod
from podshed.kube.resources import NODES, PODS

_NODES_ASKED = 50
_SIZE_MEMORY_SECONDS = 600


class SiblingLister:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sizes = TTLCache[str, int](math.inf, _SIZE_MEMORY_SECONDS)

    async def count(self, pod: Pod, workload: Workload) -> tuple[Workload, Siblings]:
        if workload.top is None:
            return workload, Siblings((), False)
        listed = await self._client.list(PODS, pod.metadata.namespace, into=Pod, labels=workload.selector)
        siblings = siblings_of(pod, workload, listed)
        if workload.sort == "custom":
            staying = 1 + sum(not each.metadata.deletion_timestamp for each in siblings.pods)
            workload = replace(workload, desired=self._largest_recent_size(workload.top.uid, staying))
        return workload, siblings

    def _largest_recent_size(self, uid: str, size: int) -> int:
        """An unknown controller doesn't say how many pods it wants."""
        if size >= (largest := self._sizes.get(uid, 0)):
            self._sizes[uid] = largest = size
        return largest

    async def lost_nodes(self, workload: Workload, siblings: Siblings) -> set[str]:
        if workload.top is None or workload.top.kind != "DaemonSet":
            return set()
        suspects = {each.spec.node_name for each in siblings.pods if not each.ready} - {""}
        return {name for name in sorted(suspects)[:_NODES_ASKED] if not await self._is_ready(name)}

    async def _is_ready(self, name: str) -> bool:
        node = await self._client.find(NODES, None, name, into=Node)
        return node is not None and node.ready
