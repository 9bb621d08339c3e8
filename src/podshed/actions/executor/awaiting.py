"""Waiting for several objects at once, so that the failure of any is seen as soon as it shows."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from podshed.actions.executor.conditions import Conditions
from podshed.actions.executor.objects import is_list, objects_in
from podshed.actions.executor.selection import Selection
from podshed.actions.executor.target import Target
from podshed.errors import PodshedError
from podshed.kube.objects import Json
from podshed.service.tasks import in_background


@dataclass
class Wait:
    target: Target | Selection
    conditions: Conditions
    found: Json
    """The state that was seen last."""

    @property
    def is_met(self) -> bool:
        """No object at all meets nothing."""
        return bool(self._objects) and all(map(self.conditions.are_met, self._objects))

    @property
    def seen(self) -> str:
        """Of a selection, what the first object lacks."""
        lacking = [each for each in self._objects if not self.conditions.are_met(each)] or self._objects
        if not lacking:
            return "there is none"
        prefix = f"in {lacking[0]['metadata']['name']}, " if is_list(self.found) else ""
        return prefix + self.conditions.seen(lacking[0])

    @property
    def evidence(self) -> list[str]:
        return [
            *dict.fromkeys(each.seen(found) for found in self._objects for each in self.conditions.success)
        ]

    @property
    def _objects(self) -> list[Json]:
        return objects_in(self.found)

    def take(self, found: Json) -> None:
        self.found = found
        for each in self._objects:
            if requirement := self.conditions.failed_by(each):
                seen = requirement.seen(each)
                raise PodshedError(f"{_name_of(each)} met the failure condition {requirement.text}: {seen}")


async def await_all(waits: list[Wait]) -> None:
    """An object with only a failure condition is followed for as long as any other is awaited."""
    for wait in waits:
        wait.take(wait.found)
    changed = asyncio.Event()

    async def follow(wait: Wait) -> None:
        try:
            async with aclosing(wait.target.states(wait.found)) as states:
                async for found in states:
                    wait.take(found)
                    if wait.is_met and wait.conditions.success:
                        return
                    changed.set()
            if not wait.is_met:
                raise PodshedError(f"{wait.target} was deleted while it was awaited. Last seen: {wait.seen}")
        finally:
            changed.set()

    async with in_background(map(follow, waits)) as followers:
        while not all(wait.is_met for wait in waits) or changed.is_set():
            await changed.wait()
            changed.clear()
            for follower in followers:
                if follower.done():
                    follower.result()
    # One watch may lag behind another.
    for wait in waits:
        if len(waits) > 1 and not wait.conditions.success and (found := await wait.target.look()):
            wait.take(found)


async def until_gone(target: Target | Selection, deleted: Json) -> AsyncGenerator[str, None]:
    """Says what is still awaited, at each change."""
    uids = {each["metadata"].get("uid") for each in objects_in(deleted)}
    async with aclosing(target.states(deleted)) as states:
        async for found in states:
            if not (left := [each for each in objects_in(found) if each["metadata"].get("uid") in uids]):
                return
            finalizers = ", ".join(left[0]["metadata"].get("finalizers") or ["none"])
            yield f"{_name_of(left[0])} to go. Last seen: its finalizers are {finalizers}"


def _name_of(found: Json) -> str:
    return f"{found['kind']} {found['metadata']['name']}"
