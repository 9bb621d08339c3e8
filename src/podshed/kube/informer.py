"""A cache of objects that a watch keeps current."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any, Generic, Protocol, TypeVar

import structlog

from podshed.kube.client import Client, KubeError
from podshed.kube.objects import ConfigMap
from podshed.kube.resources import CONFIG_MAPS, Resource, named
from podshed.kube.watch import Changed, Interrupted, Listed, Removed, watch


class _HasUid(Protocol):
    @property
    def uid(self) -> str: ...


class _HasMetadata(Protocol):
    @property
    def metadata(self) -> _HasUid: ...


ObjectT = TypeVar("ObjectT", bound=_HasMetadata)

log = structlog.get_logger()


class Informer(Generic[ObjectT]):
    """The objects that match a selector, by UID, kept up to date while `run` runs.

    `on_change` gets each object that was added, changed or removed; look in `objects` to tell which.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        namespace: str | None,
        *,
        into: type[ObjectT],
        on_change: Callable[[ObjectT], Any],
        labels: str = "",
        fields: str = "",
    ) -> None:
        self.objects: dict[str, ObjectT] = {}
        self.synced = asyncio.Event()
        self.error: KubeError | None = None
        self._resource, self._namespace, self._on_change = resource, namespace, on_change
        self._events = watch(
            client, resource, namespace, into=into, labels=labels, fields=fields, on_connect=self._connected
        )

    def _connected(self) -> None:
        self.error = None

    async def run(self) -> None:
        async with aclosing(self._events) as events:
            async for event in events:
                if isinstance(event, Interrupted):
                    self.error = event.error
                    where = {"resource": self._resource.plural, "namespace": self._namespace}
                    log.warning("watch interrupted", error=str(event.error), **where)
                else:
                    self._connected()
                    self._apply(event)
                del event  # a listing can be large

    def _apply(self, event: Listed[ObjectT] | Changed[ObjectT] | Removed[ObjectT]) -> None:
        if isinstance(event, Listed):
            before, self.objects = self.objects, {found.metadata.uid: found for found in event.objects}
            for uid, found in (before | self.objects).items():
                if before.get(uid) != self.objects.get(uid):
                    self._on_change(found)
            self.synced.set()
            return
        if isinstance(event, Changed):
            self.objects[event.object.metadata.uid] = event.object
        else:
            self.objects.pop(event.object.metadata.uid, None)
        self._on_change(event.object)


def config_map_informer(
    client: Client, namespace: str, name: str, on_change: Callable[[ConfigMap], object]
) -> Informer[ConfigMap]:
    return Informer(client, CONFIG_MAPS, namespace, into=ConfigMap, on_change=on_change, fields=named(name))
