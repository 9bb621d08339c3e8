"""Reading and writing the ConfigMap of deferred sessions."""

from collections.abc import Collection, Mapping

import msgspec

from podshed.installation import DEFERRED_CONFIG_MAP
from podshed.kube.client import Client
from podshed.kube.objects import ConfigMap
from podshed.kube.resources import CONFIG_MAPS
from podshed.marks.deferred import Deferred, read_deferred


class DeferredStore:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._where = client, (namespace, DEFERRED_CONFIG_MAP)

    async def read(self) -> list[Deferred]:
        stored = await self._client.find(CONFIG_MAPS, *self._where, into=ConfigMap)
        return read_deferred(stored.data) if stored else []

    async def pod_uids(self) -> frozenset[str]:
        return frozenset(each.session.pod_uid for each in await self.read())

    async def add(self, sessions: Collection[Deferred]) -> None:
        await self._patch({each.key: msgspec.json.encode(each).decode() for each in sessions})

    async def remove(self, sessions: Collection[Deferred]) -> None:
        await self._patch({each.key: None for each in sessions})

    async def _patch(self, data: Mapping[str, str | None]) -> None:
        if data:
            await self._client.patch(CONFIG_MAPS, *self._where, {"data": data}, into=msgspec.Raw)
