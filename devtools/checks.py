"""What ./dev test runs, in order."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from devtools import cluster
from devtools.layout import CHECKOUT, STATE, TWIN_NAME, VENV_BIN
from devtools.shell import DevError, run, say

_STATIC = [
    ["ruff", "check", ".", "dev"],
    ["ruff", "format", "--check", ".", "dev"],
    ["mypy"],
    ["lint-imports"],
]
_UNIT = ["pytest", "-q", "-n", "2", "tests", "--ignore=tests/cluster"]
WITHOUT_CLUSTER = [*_STATIC, _UNIT]
# A file's tests stay on one worker, so they can share its pods.
_SIDE_BY_SIDE = ["pytest", "-q", "tests/cluster", "-m", "not exclusive", "-n", "4", "--dist=loadfile"]
# These take about as long as all the other exclusive tests.
_FOR_THE_TWIN = [f"tests/cluster/{folder}" for folder in ("resilience", "actions", "chart")]


def run_all(commands: Sequence[Sequence[str]]) -> None:
    """Run every command, also after one has failed, so that one run shows all that is wrong."""
    _report([command for command in commands if not _passes(command)])


def run_everything(start_cluster: Callable[[], None]) -> None:
    """Each stage runs only if the one before has passed."""
    run_all(_STATIC)
    with _meanwhile(_UNIT) as unit_tests:  # starting the cluster leaves a core idle
        start_cluster()
    _report([_UNIT] if unit_tests.returncode else [])
    _run_cluster_tests()


def _run_cluster_tests() -> None:
    """An exclusive test has a cluster to itself and mostly waits, so a second cluster takes half of them."""
    failed: list[Sequence[str]] = [] if _passes(_SIDE_BY_SIDE) else [_SIDE_BY_SIDE]
    exclusive = ["-q", "-m", "exclusive"]
    here = ["pytest", *exclusive, "tests/cluster", *(f"--ignore={folder}" for folder in _FOR_THE_TWIN)]
    there = [sys.executable, "dev", "test", *exclusive, *_FOR_THE_TWIN]
    with _meanwhile(there, DEV_CLUSTER=TWIN_NAME, DEV_KUBERNETES=cluster.kubernetes_version()) as twin:
        failed += [] if _passes(here) else [here]
    remove_twin()
    _report([*failed, there] if twin.returncode else failed)


def remove_twin() -> None:
    if STATE.name != TWIN_NAME and STATE.with_name(TWIN_NAME).exists():
        run(sys.executable, CHECKOUT / "dev", "down", env={**os.environ, "DEV_CLUSTER": TWIN_NAME})


def _environment() -> dict[str, str]:
    return {**os.environ, "PATH": f"{VENV_BIN}:{os.environ.get('PATH', '')}"}


@contextmanager
def _meanwhile(command: Sequence[str], **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run the command beside the block, and show its output once both have ended."""
    environment = _environment() | variables
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            with subprocess.Popen(
                command, cwd=CHECKOUT, env=environment, stdout=output, stderr=output
            ) as process:
                yield process
        finally:
            output.seek(0)
            say(f"meanwhile, {' '.join(command)}\n{output.read()}")


def _passes(command: Sequence[str]) -> bool:
    say(" ".join(command))
    started = time.monotonic()
    done = subprocess.run(command, cwd=CHECKOUT, env=_environment(), stdout=sys.stdout)
    say(f"that took {time.monotonic() - started:.0f} s")
    return done.returncode == 0


def _report(failed: Sequence[Sequence[str]]) -> None:
    if failed:
        raise DevError("failed:\n  " + "\n  ".join(map(" ".join, failed)))
