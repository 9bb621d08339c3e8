"""What ./dev check and ./dev test run, in order."""

import os
import sys
import tempfile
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
# A file's tests stay on one worker, so they can share its pods.
_SIDE_BY_SIDE = ["pytest", "-q", "tests/cluster", "-m", "not exclusive", "-n", "4", "--dist=loadfile"]


def run_all(commands: Sequence[Sequence[str]]) -> None:
    with Batch() as batch:
        for command in commands:
            batch.run(command)


def run_without_cluster() -> None:
    with Batch() as batch, batch.meanwhile(_UNIT):  # mypy leaves a core idle
        for command in _STATIC:
            batch.run(command)


def run_everything(start_cluster: Callable[[], None]) -> None:
    """Each stage runs only if the one before has passed."""
    run_all(_STATIC)
    with Batch() as batch, batch.meanwhile(_UNIT):  # starting the cluster leaves a core idle
        start_cluster()
    _run_cluster_tests()


def _run_cluster_tests() -> None:
    """Exclusive tests mostly wait and the others mostly compute, so a second cluster runs them meanwhile."""
    twin = {"DEV_CLUSTER": TWIN_NAME, "DEV_KUBERNETES": cluster.kubernetes_version()}
    with Batch() as batch, tempfile.TemporaryDirectory() as taken:
        exclusive = ["-q", "tests/cluster", "-m", "exclusive", "-p", "devtools.sharing", f"--share={taken}"]
        with batch.meanwhile([sys.executable, "dev", "test", *exclusive], **twin):
            batch.run(["nice", "-n", "5", *_SIDE_BY_SIDE])  # the twin's work is longer, so it goes first
            batch.run(["pytest", *exclusive])  # whatever the twin hasn't reached
        remove_twin()


def remove_twin() -> None:
    if STATE.name != TWIN_NAME and STATE.with_name(TWIN_NAME).exists():
        run(sys.executable, CHECKOUT / "dev", "down", env={**os.environ, "DEV_CLUSTER": TWIN_NAME})
