"""One object of a manifest: reading it, changing it once, and following it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime

from podshed.actions.executor import writes
from podshed.actions.executor.following import changes, follow
from podshed.actions.executor.objects import is_newer, with_kind, without_secrets
from podshed.actions.executor.retry import Raced, Retrier
from podshed.actions.spec import Spec
from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.discovery import Served
from podshed.kube.objects import Json
from podshed.kube.resources import Resource, named
from podshed.kube.watch import Listed, Removed, watch

_ACCESS_REVIEWS = Resource(
    "authorization.k8s.io/v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview", namespaced=False
)
_WRITE_OPTIONS = {"fieldManager": writes.MANAGER, "fieldValidation": "Strict"}
_RIGHTS = {"apply": "patch", "replace": "update"}


class Target:
    """`mark` stands for this document of this action. With `must_read`, lacking `get` is an error."""

    def __init__(
        self,
        client: Client,
        retry: Retrier,
        spec: Spec,
        served: Served,
        document: Json,
        *,
        mark: str,
        must_read: bool,
    ) -> None:
        self._client, self._retry, self._spec, self._document = client, retry, spec, document
        self._resource, self._verbs, self._mark = served.resource, served.verbs, mark
        self._namespace: str | None = document["metadata"].get("namespace")
        self._must_read = must_read or spec.action in ("get", "replace") or spec.merge_strategy == "json"
        self._readable = "get" in served.verbs
        self.name: str = document["metadata"].get("name") or ""
        self._prefix: str = "" if self.name else document["metadata"].get("generateName") or ""
        if self._readable and not self.name and not self._prefix:
            raise PodshedError(f"the {self._resource.kind} has no metadata.name or metadata.generateName")
        if self._must_read and not self._readable:
            raise PodshedError(f"a {self._resource.kind} can't be read, which this action needs")

    def __str__(self) -> str:
        return f"{self._resource.kind} {self.name or self._prefix}".strip()

    async def look(self) -> Json | None:
        return await self._retry(self._look)

    async def get(self) -> Json:
        if (found := await self.look()) is None:
            raise PodshedError(f"{self} was not found" + self._place)
        return found

    async def write(self) -> Json | None:
        """None if an earlier executor created the object, and this account can't read it."""
        try:
            return await self._retry(self._create if self._spec.action == "create" else self._update)
        except ApiError as error:
            raise PodshedError(f"can't {self._spec.action} {self}: {self.explain(error)}") from error

    async def find_again(self) -> Json:
        """The object that an earlier executor is known to have dealt with."""
        for name in (names := self._names()):
            self.name = name
            found = await self.look()
            if found and (self._spec.action != "create" or self._mark in writes.marks_on(found)):
                return found
        self.name = names[0]
        raise PodshedError(f"{self} was deleted while no executor was running")

    async def delete(self, *, unless_after: datetime | None, again: bool) -> tuple[str, Json | None]:
        """What happened, and the object to wait for. With `again`, the request has already been made."""
        found = await self.look()
        if found is None and self._readable:
            return f"{self} is gone", None
        if found and is_newer(found, unless_after):
            return f"left {self} alone, as it is newer than this action", None
        if not again:
            uid = found["metadata"].get("uid", "") if found else ""
            await self._retry(
                # Without a policy, a Job would leave its pods behind.
                lambda: self._client.delete(
                    self._resource, self._namespace, self.name, uid=uid, propagationPolicy="Background"
                )
            )
        return f"deleted {self}", found

    async def states(self, first: Json) -> AsyncGenerator[Json, None]:
        """`first`, then each later state. Ends when the object is gone."""
        states = follow(first, self._changes_after, self.look, may_watch="watch" in self._verbs)
        async with aclosing(states):
            async for found in states:
                if found["metadata"].get("uid") != first["metadata"].get("uid"):
                    return
                yield found

    def explain(self, error: KubeError) -> str:
        if not isinstance(error, ApiError):
            return str(error)
        if error.status == 415 and self._spec.action == "patch":
            return "custom resources take no strategic patch. Set mergeStrategy to merge or json."
        return without_secrets(error, self._resource)

    @property
    def _place(self) -> str:
        return f" in namespace {self._namespace}" if self._namespace else ""

    def _names(self) -> list[str]:
        return writes.generated_names(self._prefix, self._mark) if self._prefix else [self.name]

    async def _look(self) -> Json | None:
        if not self._readable:
            return None
        try:
            return await self._client.find(self._resource, self._namespace, self.name, into=Json)
        except ApiError as error:
            if error.status != 403:
                raise
            if self._must_read:
                raise PodshedError(await self._missing_rights()) from error
            self._readable = False
            return None

    async def _missing_rights(self) -> str:
        """Name the action's own verb too, or granting `get` would only lead to the next refusal."""
        resource, verb = self._resource, _RIGHTS.get(self._spec.action, self._spec.action)
        question = {"verb": verb, "group": resource.group, "resource": resource.plural}
        question |= {"namespace": self._namespace or "", "name": "" if verb == "create" else self.name}
        body = {"spec": {"resourceAttributes": question}}
        review = await self._client.create(_ACCESS_REVIEWS, None, body, into=Json)
        verbs = "get" if verb == "get" or review["status"]["allowed"] else f"{verb} or get"
        return (
            f'forbidden: User "{await self._client.username()}" cannot {verbs} '
            f'resource "{resource.plural}" in API group "{resource.group}"{self._place}'
        )

    async def _create(self) -> Json | None:
        if "get" not in self._verbs:  # a review: nothing is stored, so nothing needs a mark
            return await self._send("POST", self._document)
        for name in self._names():
            self.name = name
            if (found := await self._look()) is None:
                break
            if self._mark in writes.marks_on(found):
                return found
        else:
            raise PodshedError(f"can't create {self}: it already exists{self._place}")
        body = writes.marked(writes.with_metadata(self._document, name=self.name), None, self._mark)
        try:
            return await self._send("POST", body)
        except ApiError as error:
            if error.status == 409 and (self._readable or error.reason != "AlreadyExists"):
                raise Raced(str(error)) from error
            if error.status == 409 and self._prefix:
                return None
            raise

    async def _update(self) -> Json:
        found = await self._look()
        if found and self._mark in writes.marks_on(found):
            return found
        if found is None and self._readable and self._spec.action != "apply":
            raise PodshedError(f"can't {self._spec.action} {self}: it was not found{self._place}")
        try:
            return await self._overwrite(found)
        except ApiError as error:
            if error.status == 409 and not self._document["metadata"].get("resourceVersion"):
                raise Raced(str(error)) from error
            raise

    async def _overwrite(self, found: Json | None) -> Json:
        verb, how = self._spec.action, self._spec.merge_strategy or "strategic"
        body: object
        if found and how == "json":
            body = writes.marked_operations(self._document, found, self._mark)
        else:
            body = writes.marked(self._document, found, self._mark, merging=verb == "patch")
        if verb == "replace":
            return await self._send("PUT", body)
        return await self._client.patch(
            self._resource,
            self._namespace,
            self.name,
            body,
            into=Json,
            how="apply" if verb == "apply" else how,
            subresource="",
            **_WRITE_OPTIONS | ({"force": "true"} if verb == "apply" else {}),
        )

    async def _send(self, method: str, body: object) -> Json:
        path = self._resource.path(self._namespace, None if method == "POST" else self.name)
        return await self._client.request(method, path, body=body, params=_WRITE_OPTIONS, into=Json)

    async def _changes_after(self, found: Json) -> AsyncGenerator[Json | None, None]:
        """None stands for gone. It misses no state, and lists only if the object's version is too old."""
        events = watch(
            self._client,
            self._resource,
            self._namespace,
            into=Json,
            fields=named(self.name),
            since=found["metadata"].get("resourceVersion"),
        )
        async with aclosing(changes(events)) as followed:
            async for event in followed:
                if isinstance(event, Listed):
                    yield next((with_kind(item, self._resource) for item in event.objects), None)
                else:
                    yield None if isinstance(event, Removed) else event.object
