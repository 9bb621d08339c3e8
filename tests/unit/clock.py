import asyncio
from datetime import UTC, datetime, timedelta

from podshed.inputs.clock import Clock

START = datetime(2030, 1, 1, tzinfo=UTC)


class VirtualClock(Clock):
    """Whenever the event loop has only a timer to wait for, the time jumps to it."""

    def __init__(self, loop, monkeypatch):
        self.seconds, self.grace = 0.0, 0
        select = loop._selector.select

        def select_or_jump(timeout):
            ready = select(timeout and self.grace)
            if timeout and not ready:
                self.seconds += timeout
            return ready

        monkeypatch.setattr(loop, "time", self.monotonic)
        monkeypatch.setattr(loop._selector, "select", select_or_jump)

    def monotonic(self):
        return self.seconds

    def now(self):
        return START + timedelta(seconds=self.seconds)

    async def advance(self, seconds=0.01):
        """Let all tasks run for so long. By default that is only until they wait."""
        await asyncio.sleep(seconds)

    async def until(self, probe, within=600):
        async with asyncio.timeout(within):
            while not (found := probe()):
                await self.advance(0.05)
        return found
