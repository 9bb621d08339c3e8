"""Waiting for a condition for as long as there is progress towards it, however slow the machine is."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, TypeVar

from devtools.shell import DevError, say

T = TypeVar("T")
# Lists the milestones reached so far, oldest first. Only a new one is progress, so a crash loop is none.
Progress = Callable[[], Iterable[str]]

PATIENCE = 180
REPORT_EVERY = 15
# Bounds a wait whose progress leads nowhere, such as pods that are replaced for ever.
MAX_SLOWDOWN = 20


class Clock(Protocol):
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    patience: float = PATIENCE,
    *,
    progress: Progress = tuple,
    clock: Clock = time,
) -> T:
    """Return the probe's first true result, or fail after `patience` seconds with no progress.

    A command that fails counts as "not yet". A short wait prints nothing, and never asks for progress.
    """
    started = advanced = reported = clock.monotonic()
    seen: dict[str, None] = {}
    while True:
        cause = ""
        try:
            if result := probe():
                return result
        except DevError as error:
            cause = f": {error}"
        now = clock.monotonic()
        if now - reported >= min(REPORT_EVERY, patience):
            reported, known = now, len(seen)
            with suppress(DevError):
                seen |= dict.fromkeys(progress())
            latest = next(reversed(seen), "")[:100]
            if len(seen) > known:
                advanced = now
            elif now - advanced >= patience:
                last = f" (the last was: {latest})" if latest else ""
                raise DevError(
                    f"waited {now - started:.0f} s for {what}, "
                    f"with no progress for {now - advanced:.0f} s{last}{cause}"
                )
            if now - started >= patience * MAX_SLOWDOWN:
                raise DevError(f"waited {now - started:.0f} s for {what}, and progress led nowhere{cause}")
            news = latest if advanced == now else f"nothing new for {now - advanced:.0f} s"
            say(f"waiting for {what} ({now - started:.0f} s): {news}")
        clock.sleep(min(0.2 + (now - started) / 10, 1.5))
