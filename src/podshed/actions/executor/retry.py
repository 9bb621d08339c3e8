"""Which failures of the API server pass, and waiting for them to."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from podshed.kube.backoff import backoff
from podshed.kube.client import ApiError, KubeError, Unreachable

T = TypeVar("T")

# A 500 may be a webhook that is restarting, or a request that will never work.
_DOUBTFUL_SECONDS = 60


class Raced(KubeError):
    """The object changed between a look and a write, so look again."""


class Retrier:
    """The caller's time-out ends the retries; `obstacle` then says what they were up against."""

    def __init__(self) -> None:
        self.obstacle: KubeError | None = None

    async def __call__(self, attempt: Callable[[], Awaitable[T]]) -> T:
        doubtful_since, failures = None, 0
        while True:
            try:
                answer = await attempt()
            except KubeError as error:
                if _is_doubtful(error):
                    doubtful_since = doubtful_since or time.monotonic()
                    if time.monotonic() - doubtful_since > _DOUBTFUL_SECONDS:
                        raise
                elif not _passes(error):
                    raise
                self.obstacle = error
                await asyncio.sleep((error.retry_after or 0) + backoff(failures, first=0.1, longest=5))
                failures += 1
            else:
                self.obstacle = None
                return answer


def _passes(error: KubeError) -> bool:
    if isinstance(error, ApiError):
        return error.status in (429, 502, 503, 504)
    return isinstance(error, Unreachable | Raced)


def _is_doubtful(error: KubeError) -> bool:
    # Server-side apply answers 500 for a field that the kind doesn't have.
    return isinstance(error, ApiError) and error.status in (401, 500) and "typed patch" not in str(error)
