import asyncio
import os
import time

import pytest

from podshed.inputs.tls import system_context

# Long enough for the kernel to carry what has been sent over loopback.
_IDLE_SECONDS = 0.02


@pytest.fixture(autouse=True)
def without_the_machines_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    system_context.cache_clear()
    yield
    system_context.cache_clear()


@pytest.fixture
def trust(monkeypatch, tmp_path):
    """Makes a CA the system's, and returns its file."""

    def write(ca):
        (tmp_path / "ca.crt").write_bytes(ca)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
        return tmp_path / "ca.crt"

    return write


@pytest.fixture
async def clock(monkeypatch):
    """Virtual time: whenever the event loop has only a timer to wait for, the clock jumps to it."""
    selector, now = asyncio.get_running_loop()._selector, float(int(time.monotonic()) + 1)
    select = selector.select

    def select_or_jump(timeout):
        nonlocal now
        ready = select(timeout and _IDLE_SECONDS)
        if timeout and not ready:
            now += timeout
        return ready

    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr(selector, "select", select_or_jump)
