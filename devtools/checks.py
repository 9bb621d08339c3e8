"""What ./dev test runs, in order."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from devtools import cluster
from devtools.layout import CHECKOUT, STATE, TWIN_NAME, VENV_BIN
from devtools.shell import DevError, run, say

WITHOUT_CLUSTER = [
    ["ruff", "check", ".", "dev"],
    ["ruff", "format", "--check", ".", "dev"],
    ["mypy"],
    ["lint-imports"],
    ["pytest", "-q", "-n", "2", "tests", "--ignore=tests/cluster"],
]
# A file's tests stay on one worker, so they can share its pods.
_SIDE_BY_SIDE = ["pytest", "-q", "tests/cluster", "-m", "not exclusive", "-n", "4", "--dist=loadfile"]
# These take about as long as all the other exclusive tests.
_FOR_THE_TWIN = [f"tests/cluster/{folder}" for folder in ("resilience", "actions", "chart")]


def run_all(commands: Sequence[Sequence[str]]) -> None:
    """Run every command, also after one has failed, so that one run shows all that is wrong."""
    _report([command for command in commands if not _passes(command)])


def run_cluster_tests() -> None:
    """An exclusive test has a cluster to itself and mostly waits, so a second cluster takes half of them."""
    failed: list[Sequence[str]] = [] if _passes(_SIDE_BY_SIDE) else [_SIDE_BY_SIDE]
    exclusive = ["-q", "-m", "exclusive"]
    here = ["pytest", *exclusive, "tests/cluster", *(f"--ignore={folder}" for folder in _FOR_THE_TWIN)]
    there = [sys.executable, "dev", "test", *exclusive, *_FOR_THE_TWIN]
    variables = {**os.environ, "DEV_CLUSTER": TWIN_NAME, "DEV_KUBERNETES": cluster.kubernetes_version()}
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(there, cwd=CHECKOUT, env=variables, stdout=output, stderr=output) as twin:
            failed += [] if _passes(here) else [here]
        output.seek(0)
        say(f"meanwhile, on the cluster {TWIN_NAME}:\n{output.read()}")
    remove_twin()
    _report([*failed, there] if twin.returncode else failed)


def remove_twin() -> None:
    if STATE.name != TWIN_NAME and STATE.with_name(TWIN_NAME).exists():
        run(sys.executable, CHECKOUT / "dev", "down", env={**os.environ, "DEV_CLUSTER": TWIN_NAME})


def _passes(command: Sequence[str]) -> bool:
    environment = {**os.environ, "PATH": f"{VENV_BIN}:{os.environ.get('PATH', '')}"}
    say(" ".join(command))
    started = time.monotonic()
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, stdout=sys.stdout)
    say(f"that took {time.monotonic() - started:.0f} s")
    return done.returncode == 0


def _report(failed: Sequence[Sequence[str]]) -> None:
    if failed:
        raise DevError("failed:\n  " + "\n  ".join(map(" ".join, failed)))
