import asyncio

import pytest

from tests.unit.clock import VirtualClock
from tests.unit.fake_client import FakeClient


@pytest.fixture
async def clock(monkeypatch):
    return VirtualClock(asyncio.get_running_loop(), monkeypatch)


@pytest.fixture
def network_clock(clock):
    """For tests with servers on loopback: the kernel gets time to carry what has been sent."""
    clock.grace = 0.02
    return clock


@pytest.fixture
def client(clock):
    return FakeClient(clock)
