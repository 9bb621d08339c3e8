"""Waiting for conditions. A probe may return a false value or raise AssertionError to say "not so"."""

import inspect
import time

from devtools.shell import DevError

PATIENCE = 90


def wait_until(probe, what=None, *, timeout=PATIENCE, interval=0.3):
    """Return the probe's first true result."""
    __tracebackhide__ = True
    started = time.monotonic()
    while True:
        try:
            last = probe()
            if last:
                return last
        except (AssertionError, DevError) as error:
            last = error
        waited = time.monotonic() - started
        if waited > timeout:
            raise AssertionError(f"waited {timeout} s for {what or _source(probe)}; last saw: {last}")
        time.sleep(max(interval, min(waited / 15, 1.5)))  # long waits leave the CPU to the cluster


def holds_for(seconds, probe, what=None, *, interval=0.5):
    """Fail as soon as the probe is false. It is asked once more after the time is up."""
    __tracebackhide__ = True
    started = time.monotonic()
    while True:
        waited = time.monotonic() - started
        last = probe()
        assert last, f"after {waited:.1f} s this no longer held: {what or _source(probe)}; saw: {last!r}"
        if waited >= seconds:
            return
        time.sleep(interval)


def _source(probe):
    try:
        return f"`{' '.join(inspect.getsource(probe).split())[:300]}`"
    except (OSError, TypeError):
        return repr(probe)
