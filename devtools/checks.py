"""What ./dev test runs, in order."""

import os
import sys
from collections.abc import Callable, Sequence

from devtools import cluster
from devtools.batch import Batch
from devtools.layout import CHECKOUT, STATE, TWIN_NAME
from devtools.shell import run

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
    with Batch() as batch:
        for command in commands:
            batch.run(command)


def run_everything(start_cluster: Callable[[], None]) -> None:
    """Each stage runs only if the one before has passed."""
    run_all(_STATIC)
    with Batch() as batch, batch.meanwhile(_UNIT):  # starting the cluster leaves a core idle
        start_cluster()
    _run_cluster_tests()


def _run_cluster_tests() -> None:
    """An exclusive test has a cluster to itself and mostly waits, so a second cluster takes half of them."""
    exclusive = ["-q", "-m", "exclusive"]
    here = ["pytest", *exclusive, "tests/cluster", *(f"--ignore={folder}" for folder in _FOR_THE_TWIN)]
    there = [sys.executable, "dev", "test", *exclusive, *_FOR_THE_TWIN]
    with Batch() as batch:
        batch.run(_SIDE_BY_SIDE)
        with batch.meanwhile(there, DEV_CLUSTER=TWIN_NAME, DEV_KUBERNETES=cluster.kubernetes_version()):
            batch.run(here)
        remove_twin()


def remove_twin() -> None:
    if STATE.name != TWIN_NAME and STATE.with_name(TWIN_NAME).exists():
        run(sys.executable, CHECKOUT / "dev", "down", env={**os.environ, "DEV_CLUSTER": TWIN_NAME})
