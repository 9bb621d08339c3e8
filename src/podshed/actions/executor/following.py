"""Following what is awaited: by a watch where the account may, and otherwise by polling."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import TypeAlias

from podshed.kube.client import ApiError, KubeError
from podshed.kube.objects import Json
from podshed.kube.watch import Changed, Interrupted, Listed, Removed

POLL_SECONDS = 1
# A watch resumes where it broke off. But some proxies break every one, and then only a `get` gets through.
_INTERRUPTIONS_BEFORE_A_LOOK = 5

_Change: TypeAlias = Listed[Json] | Changed[Json] | Removed[Json]


async def follow(
    first: Json,
    watch_from: Callable[[Json], AsyncGenerator[Json | None, None]],
    look: Callable[[], Awaitable[Json | None]],
    *,
    may_watch: bool,
) -> AsyncGenerator[Json, None]:
    """`first`, then each later state, until either source gives None."""
    found: Json | None = first
    while found is not None:
        yield found
        if may_watch:
            try:
                async with aclosing(watch_from(found)) as states:
                    async for found in states:
                        if found is None:
                            return
                        yield found
            except KubeError as error:
                may_watch = not _is_refusal(error)
        if not may_watch:
            await asyncio.sleep(POLL_SECONDS)
        found = await look()


async def changes(events: AsyncGenerator[_Change | Interrupted, None]) -> AsyncGenerator[_Change, None]:
    """Raises when the watch is refused, or keeps breaking off."""
    interruptions = 0
    async with aclosing(events):
        async for event in events:
            if not isinstance(event, Interrupted):
                yield event
                continue
            interruptions += 1
            if _is_refusal(event.error) or interruptions >= _INTERRUPTIONS_BEFORE_A_LOOK:
                raise event.error


def _is_refusal(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status in (403, 405)
