"""Carrying out one action with the credentials at hand: a pod's, a laptop's or a workflow step's."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable
from datetime import UTC, datetime

from podshed.actions.executor import writes
from podshed.actions.executor.awaiting import Wait, await_all, until_gone
from podshed.actions.executor.conditions import Conditions
from podshed.actions.executor.config_maps import read_manifest, store_outputs
from podshed.actions.executor.manifest import Manifest, parse_manifest
from podshed.actions.executor.outputs import for_the_status, read_outputs
from podshed.actions.executor.retry import Raced, Retrier
from podshed.actions.executor.selection import Selection
from podshed.actions.executor.target import Target
from podshed.actions.executor.task import Task
from podshed.actions.results import WARNING, Result, brief, failure
from podshed.actions.spec import Action, KeyReference
from podshed.errors import PodshedError
from podshed.kube.client import Client
from podshed.kube.config import Config
from podshed.kube.discovery import Discovery, Served, UnknownKind
from podshed.kube.objects import Json

# An executor that starts late still looks once: the object may have succeeded in the meantime.
_LAST_LOOK_SECONDS = 10
_STORING_SECONDS = 20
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
        self._namespace = action.metadata.namespace or client.config.namespace
        self._identity = action.metadata.uid or str(uuid.uuid4())
        self._discovery, self._retry = Discovery(client), Retrier()
        self._manifest = Manifest((), (), ())
        self._done: list[str] = []
        self._warnings: list[str] = []
        self._target: Target | None = None
        self._waits: list[Wait] = []
        self._going = ""
        self._performed = False

    async def run(self) -> Result:
        try:
            async with asyncio.timeout(self._seconds_left()):
                await self._load_manifest()
                found = await (self._delete() if self._spec.action == "delete" else self._change_and_await())
            outputs = await read_outputs(self._task.outputs, found, self._warnings.append) if found else {}
            async with asyncio.timeout(_STORING_SECONDS):
                self._done += await store_outputs(self._client, self._retry, self._namespace, outputs)
        except TimeoutError:
            return self._failure(self._timed_out())
        except PodshedError as error:
            return self._failure(str(error))
        message = brief(self._with_warnings("; ".join(self._done)))
        return Result("Succeeded", message, for_the_status(outputs), performed=True)

    def _note_performed(self) -> None:
        self._performed = True
        self._on_performed()

    def _seconds_left(self) -> float:
        began = self._action.status.counted_from
        spent = (datetime.now(UTC) - began).total_seconds() if began else 0
        allowed = self._task.timeout_seconds
        return max(allowed - spent, min(allowed, _LAST_LOOK_SECONDS))

    def _timed_out(self) -> str:
        words = f"timed out after {self._spec.timeout}"
        unmet = [f"{wait.target}. Last seen: {wait.seen}" for wait in self._waits if not wait.is_met]
        if awaited := self._going or "; and for ".join(unmet):
            words += f" waiting for {awaited}"
        if obstacle := self._retry.obstacle:
            words += f": {self._target.explain(obstacle) if self._target else obstacle}"
        return words

    def _failure(self, cause: str) -> Result:
        """Nothing is undone, so say what the documents before the last have left behind."""
        earlier = self._done[: len(self._manifest.documents) - 1]
        message = f"{cause.rstrip('.')}. Before that: {', '.join(earlier)}" if earlier else cause
        return failure(message, performed=self._performed)

    def _with_warnings(self, message: str) -> str:
        return message + "".join(f". {WARNING}{each}" for each in (*self._warnings, *self._manifest.warnings))

    async def _load_manifest(self) -> None:
        """A mistake in a late document must not leave the early ones half done."""
        if isinstance(manifest := self._task.manifest, KeyReference):
            data = await read_manifest(self._client, self._retry, self._action, manifest)
            manifest = parse_manifest(data, self._spec)
        self._manifest = manifest
        for index in range(len(manifest.documents)):
            if not self._is_defined_earlier(index):
                await self._target_of(index)

    def _is_defined_earlier(self, index: int) -> bool:
        group = self._manifest.documents[index]["apiVersion"].partition("/")[0]
        return self._spec.action in ("create", "apply") and any(
            earlier["kind"] == "CustomResourceDefinition"
            and str(earlier["metadata"].get("name")).partition(".")[2] == group
            for earlier in self._manifest.documents[:index]
        )

    async def _discover(self, index: int) -> Served:
        document = self._manifest.documents[index]
        try:
            return await self._discovery.find(document["apiVersion"], document["kind"])
        except UnknownKind as error:
            if self._is_defined_earlier(index):
                raise Raced(str(error)) from error  # its CRD takes a moment to be established
            raise

    async def _target_of(self, index: int) -> Target | Selection:
        served = await self._retry(lambda: self._discover(index))
        document = self._manifest.documents[index]
        namespace = document["metadata"].get("namespace") or self._namespace
        metadata = {key: value for key, value in document["metadata"].items() if key != "namespace"}
        if served.resource.namespaced:
            metadata["namespace"] = namespace
        if self._spec.selector:
            return Selection(
                self._client, self._retry, served, metadata.get("namespace"), self._spec.selector
            )
        document = {**document, "metadata": metadata}
        if self._spec.set_owner_reference:
            document = writes.owned(document, served.resource, namespace, self._action.metadata)
        mark, is_awaited = f"{self._identity}/{index}", bool(self._manifest.conditions[index])
        self._target = Target(
            self._client, self._retry, self._spec, served, document, mark=mark, must_read=is_awaited
        )
        return self._target

    async def _change_and_await(self) -> Json | None:
        """Returns the last document's object."""
        waits, last = [], len(self._manifest.documents) - 1
        for index, conditions in enumerate(self._manifest.conditions):
            if self._action.status.performed and not conditions and index < last:
                continue
            target = await self._target_of(index)
            found = await self._change(target, conditions)
            self._done.append(f"{_PAST[self._spec.action]} {target}")
            waits += [Wait(target, conditions, found)] if found and conditions else []
        self._note_performed()
        if found is None and self._task.outputs:
            raise PodshedError(f"{target} was created, but its outputs need the right to get it")
        self._waits = waits
        await await_all(waits)
        self._done += dict.fromkeys(words for wait in waits for words in wait.evidence)
        return waits[-1].found if conditions else found

    async def _change(self, target: Target | Selection, conditions: Conditions) -> Json | None:
        if isinstance(target, Selection):
            if not (found := await target.look())["items"] and not conditions:
                raise PodshedError(f"there are no {target}")
            return found
        if not self._action.status.performed:
            return await (target.get() if self._spec.action == "get" else target.write())
        return await target.find_again() if conditions or self._task.outputs else None

    async def _delete(self) -> None:
        going: list[AsyncGenerator[str, None]] = []
        for index in range(len(self._manifest.documents)):
            target = await self._target_of(index)
            words, deleted = await target.delete(
                unless_after=self._action.metadata.creation_timestamp, again=self._action.status.performed
            )
            self._done.append(words)
            going += [until_gone(target, deleted)] if deleted else []
        self._note_performed()
        for each in going:
            async for words in each:
                self._going = words
