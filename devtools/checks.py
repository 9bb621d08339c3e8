"""What ./dev test runs, in order."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

from devtools.layout import CHECKOUT, VENV_BIN
from devtools.shell import DevError, say

WITHOUT_CLUSTER = [
    ["ruff", "check", ".", "dev"],
    ["ruff", "format", "--check", ".", "dev"],
    ["mypy"],
    ["lint-imports"],
    ["pytest", "-q", "-n", "2", "tests", "--ignore=tests/cluster"],
]
_CLUSTER_TESTS = ["pytest", "-q", "tests/cluster"]
ON_CLUSTER = [
    # A file's tests stay on one worker, so they can share its pods.
    [*_CLUSTER_TESTS, "-m", "not exclusive", "-n", "4", "--dist=loadfile"],
    [*_CLUSTER_TESTS, "-m", "exclusive"],
]


def run_all(commands: Sequence[Sequence[str]]) -> None:
    """Run every command, also after one has failed, so that one run shows all that is wrong."""
    environment = {**os.environ, "PATH": f"{VENV_BIN}:{os.environ.get('PATH', '')}"}
    failed = []
    for command in commands:
        say(" ".join(command))
        started = time.monotonic()
        if subprocess.run(command, cwd=CHECKOUT, env=environment, stdout=sys.stdout).returncode:
            failed.append(" ".join(command))
        say(f"that took {time.monotonic() - started:.0f} s")
    if failed:
        raise DevError("failed:\n  " + "\n  ".join(failed))
