"""The objects of one kind that a label selector matches, as the List that kubectl would print."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime

from podshed.actions.executor.following import changes, follow
from podshed.actions.executor.objects import is_newer, with_kind
from podshed.actions.executor.retry import Retrier
from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.discovery import Served
from podshed.kube.objects import Json
from podshed.kube.watch import Listed, Removed, watch


class Selection:
    def __init__(
        self, client: Client, retry: Retrier, served: Served, namespace: str | None, selector: str
    ) -> None:
        self._client, self._retry, self._namespace, self._selector = client, retry, namespace, selector
        self._resource, self._verbs = served.resource, served.verbs

    def __str__(self) -> str:
        return f"{self._resource.plural} with {self._selector}"

    async def look(self) -> Json:
        try:
            items = await self._retry(
                lambda: self._client.list(self._resource, self._namespace, into=Json, labels=self._selector)
            )
        except ApiError as error:
            raise PodshedError(f"can't list {self}: {error}") from error
        return self._as_list(items)

    def states(self, first: Json) -> AsyncGenerator[Json, None]:
        """`first`, then each later state. It never ends."""
        return follow(first, lambda _: self._watched(), self.look, may_watch="watch" in self._verbs)

    async def delete(self, *, unless_after: datetime | None, again: bool) -> tuple[str, Json | None]:
        """What happened, and the objects to wait for. With `again`, the requests have already been made."""
        items = (await self.look())["items"]
        older = [item for item in items if not is_newer(item, unless_after)]
        for count, item in enumerate([] if again else older):
            try:
                await self._delete(item["metadata"])
            except ApiError as error:
                raise PodshedError(f"can't delete {self}, after {count} of {len(older)}: {error}") from error
        going = [item for item in older if not again or item["metadata"].get("deletionTimestamp")]
        names = ", ".join(item["metadata"]["name"] for item in going)
        words = (
            f"deleted {self}" + (f": {names}" if names else "") if going or again else f"there are no {self}"
        )
        if newer := len(items) - len(older):
            words += f", apart from {newer} newer than this action"
        return words, self._as_list(going) if going else None

    async def _delete(self, metadata: Json) -> None:
        await self._retry(
            lambda: self._client.delete(
                self._resource,
                self._namespace,
                metadata["name"],
                uid=metadata["uid"],
                propagationPolicy="Background",
            )
        )

    async def _watched(self) -> AsyncGenerator[Json, None]:
        known: dict[str, Json] = {}
        events = watch(self._client, self._resource, self._namespace, into=Json, labels=self._selector)
        async with aclosing(changes(events)) as followed:
            async for event in followed:
                if isinstance(event, Listed):
                    known = {item["metadata"]["name"]: item for item in event.objects}
                elif isinstance(event, Removed):
                    known.pop(event.object["metadata"]["name"], None)
                else:
                    known[event.object["metadata"]["name"]] = event.object
                yield self._as_list([known[name] for name in sorted(known)])

    def _as_list(self, items: list[Json]) -> Json:
        whole = [with_kind(item, self._resource) for item in items]
        return {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": whole}
