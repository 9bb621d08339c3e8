"""Carrying out one action with the credentials at hand: a pod's, a laptop's or a workflow step's."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import aclosing
from datetime import UTC, datetime

from podshed.actions.executor import writes
from podshed.actions.executor.outputs import read_outputs
from podshed.actions.executor.retry import Raced, Retrier
from podshed.actions.executor.target import Target
from podshed.actions.executor.task import Task
from podshed.actions.results import Result, brief, failure
from podshed.actions.spec import Action
from podshed.errors import PodshedError
from podshed.kube.client import Client
from podshed.kube.config import Config
from podshed.kube.discovery import Discovery, Served, UnknownKind
from podshed.kube.objects import Json

# An executor that starts late still looks once: the object may have succeeded in the meantime.
_LAST_LOOK_SECONDS = 10
_PAST = {"create": "created", "apply": "applied", "replace": "replaced", "patch": "patched", "get": "found"}


async def run_as_caller(config: Config, action: Action, task: Task) -> Result:
    async with Client(config) as client:
        # A wrong address or a lapsed login should fail now, not be retried until the time-out.
        await client.request("GET", "/api", into=Json)
        return await Execution(client, action, task).run()


class Execution:
    """`on_performed` is called once every change has been made, before any waiting."""

    def __init__(
        self, client: Client, action: Action, task: Task, on_performed: Callable[[], None] = lambda: None
    ) -> None:
        self._client, self._action, self._task, self._on_performed = client, action, task, on_performed
        self._spec = action.spec
        self._identity = action.metadata.uid or str(uuid.uuid4())
        self._discovery, self._retry = Discovery(client), Retrier()
        self._done: list[str] = []
        self._target: Target | None = None
        self._awaited = ""
        self._performed = False

    async def run(self) -> Result:
        try:
            async with asyncio.timeout(self._seconds_left()):
                await self._check_documents()
                found = await (self._delete() if self._spec.action == "delete" else self._change_and_await())
            outputs = await read_outputs(self._task.outputs, found) if found else {}
        except TimeoutError:
            return self._failure(self._timed_out())
        except PodshedError as error:
            return self._failure(str(error))
        return Result("Succeeded", brief("; ".join(self._done)), outputs, performed=True)

    def _note_performed(self) -> None:
        self._performed = True
        self._on_performed()

    def _seconds_left(self) -> float:
        status = self._action.status
        spent = (datetime.now(UTC) - status.started_at).total_seconds() if status.started_at else 0
        allowed = self._task.timeout_seconds
        return max(allowed - spent, min(allowed, _LAST_LOOK_SECONDS))

    def _timed_out(self) -> str:
        words = f"timed out after {self._spec.timeout}"
        if self._awaited:
            words += f" waiting for {self._awaited}"
        if obstacle := self._retry.obstacle:
            words += f": {self._target.explain(obstacle) if self._target else obstacle}"
        return words

    def _failure(self, cause: str) -> Result:
        """Nothing is undone, so say what the documents before the last have left behind."""
        earlier = self._done[: len(self._task.documents) - 1]
        message = f"{cause.rstrip('.')}. Before that: {', '.join(earlier)}" if earlier else cause
        return failure(message, performed=self._performed)

    async def _check_documents(self) -> None:
        """A mistake in a late document must not leave the early ones half done."""
        for index in range(len(self._task.documents)):
            if not self._is_defined_earlier(index):
                await self._target_of(index)

    def _is_defined_earlier(self, index: int) -> bool:
        group = self._task.documents[index]["apiVersion"].partition("/")[0]
        return self._spec.action in ("create", "apply") and any(
            earlier["kind"] == "CustomResourceDefinition"
            and str(earlier["metadata"].get("name")).partition(".")[2] == group
            for earlier in self._task.documents[:index]
        )

    async def _discover(self, index: int) -> Served:
        document = self._task.documents[index]
        try:
            return await self._discovery.find(document["apiVersion"], document["kind"])
        except UnknownKind as error:
            if self._is_defined_earlier(index):
                raise Raced(str(error)) from error  # its CRD takes a moment to be established
            raise

    async def _target_of(self, index: int) -> Target:
        served = await self._retry(lambda: self._discover(index))
        document, owner = self._task.documents[index], self._action.metadata
        namespace = document["metadata"].get("namespace") or owner.namespace or self._client.config.namespace
        metadata = {key: value for key, value in document["metadata"].items() if key != "namespace"}
        if served.resource.namespaced:
            metadata["namespace"] = namespace
        document = {**document, "metadata": metadata}
        if self._spec.set_owner_reference:
            document = writes.owned(document, served.resource, namespace, owner)
        is_awaited = index == len(self._task.documents) - 1 and bool(self._task.conditions)
        mark = f"{self._identity}/{index}"
        self._target = Target(
            self._client, self._retry, self._spec, served, document, mark=mark, must_read=is_awaited
        )
        return self._target

    async def _change_and_await(self) -> Json | None:
        found: Json | None = None
        last = len(self._task.documents) - 1
        for index in range(last if self._action.status.performed else 0, last + 1):
            target = await self._target_of(index)
            if not self._action.status.performed:
                found = await (target.get() if self._spec.action == "get" else target.write())
            elif self._task.conditions or self._task.outputs:
                found = await target.find_again()
            self._done.append(f"{_PAST[self._spec.action]} {target}")
        self._note_performed()
        if found is None and self._task.outputs:
            raise PodshedError(f"{target} was created, but its outputs need the right to get it")
        return await self._await(target, found) if found and self._task.conditions else found

    async def _await(self, target: Target, first: Json) -> Json:
        conditions = self._task.conditions
        async with aclosing(target.states(first)) as states:
            async for found in states:
                if requirement := conditions.failed_by(found):
                    seen = requirement.seen(found)
                    raise PodshedError(f"{target} met the failure condition {requirement.text}: {seen}")
                if conditions.are_met(found):
                    self._done += dict.fromkeys(each.seen(found) for each in conditions.success)
                    return found
                self._awaited = f"{target}. Last seen: {conditions.seen(found)}"
        raise PodshedError(f"{target} was deleted while it was awaited. Last seen: {conditions.seen(found)}")

    async def _delete(self) -> None:
        going: list[tuple[Target, Json]] = []
        for index in range(len(self._task.documents)):
            target = await self._target_of(index)
            words, found = await target.delete(
                unless_after=self._action.metadata.creation_timestamp, again=self._action.status.performed
            )
            self._done.append(words)
            going += [(target, found)] if found else []
        self._note_performed()
        for target, first in going:
            async for found in target.states(first):
                finalizers = ", ".join(found["metadata"].get("finalizers") or ["none"])
                self._awaited = f"{target} to go. Last seen: its finalizers are {finalizers}"
