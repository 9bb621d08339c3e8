"""Answering the decision's questions about the cluster."""

import math
from dataclasses import replace

from cachetools import TTLCache

from podshed.eviction.owners import Owners
from podshed.eviction.siblings import Siblings, siblings_of
from podshed.eviction.workloads import Workload
from podshed.inputs.clock import Clock
from podshed.kube.client import Client
from podshed.kube.nodes import Node
from podshed.kube.objects import Fields, Object, Pod
from podshed.kube.resources import NODES, PODS, SERVICES, VOLUME_CLAIMS
from podshed.marks import keys
from podshed.marks.records import State

_NODES_ASKED = 50
_SIZE_MEMORY_SECONDS = 600


class _ClaimSpec(Fields, frozen=True):
    access_modes: tuple[str, ...] = ()


class _Claim(Fields, frozen=True):
    spec: _ClaimSpec


class _ServiceSpec(Fields, frozen=True):
    selector: dict[str, str] = {}


class _Service(Object, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()


class Observer:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client, self._owners = client, Owners(client, clock)
        self._sizes = TTLCache[str, int](math.inf, _SIZE_MEMORY_SECONDS, clock.monotonic)

    async def workload(self, pod: Pod, state: State, *, fresh: bool) -> Workload:
        return await self._owners.workload_of(pod, state, fresh=fresh)

    async def siblings(self, pod: Pod, workload: Workload) -> Siblings:
        if workload.top is None:
            return Siblings((), False)
        listed = await self._client.list(PODS, pod.metadata.namespace, into=Pod, labels=workload.selector)
        siblings = siblings_of(pod, workload, listed)
        if workload.top.kind != "DaemonSet":
            return siblings
        suspects = sorted({each.spec.node_name for each in siblings.pods if not each.ready} - {""})
        lost = {name for name in suspects[:_NODES_ASKED] if not await self._is_ready(name)}
        return replace(siblings, lost_nodes=lost)

    def sized(self, workload: Workload, siblings: Siblings) -> Workload:
        """An unknown controller doesn't say how many pods it wants, so its largest recent size counts."""
        if workload.sort != "custom" or workload.top is None:
            return workload
        size = 1 + len(siblings.staying)
        if size >= (largest := self._sizes.get(workload.top.uid, 0)):
            self._sizes[workload.top.uid] = largest = size
        return replace(workload, desired=largest)

    async def _is_ready(self, name: str) -> bool:
        node = await self._client.find(NODES, None, name, into=Node)
        return node is not None and node.ready

    async def can_run_twice(self, pod: Pod) -> bool:
        """Two pods can't share a host's port, or be sure to share a disk that mounts on one node."""
        containers = (*pod.spec.containers, *pod.spec.init_containers)
        if pod.spec.host_network or any(port.host_port for each in containers for port in each.ports):
            return False
        for source in filter(None, (volume.persistent_volume_claim for volume in pod.spec.volumes)):
            claim = await self._client.find(
                VOLUME_CLAIMS, pod.metadata.namespace, source.claim_name, into=_Claim
            )
            if claim is None or not {"ReadWriteMany", "ReadOnlyMany"}.intersection(claim.spec.access_modes):
                return False
        return True

    async def hash_selecting_service(self, pod: Pod) -> str | None:
        """One that sends traffic to the pod only as long as that has the label which a surge removes."""
        for service in await self._client.list(SERVICES, pod.metadata.namespace, into=_Service):
            selector = service.spec.selector
            if keys.TEMPLATE_HASH_LABEL in selector and selector.items() <= pod.metadata.labels.items():
                return service.metadata.name
        return None
