"""Runs commands, also after one has failed, so that one run shows all that is wrong."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Self

from devtools.layout import CHECKOUT, VENV_BIN
from devtools.shell import DevError, say


class Batch:
    """Leaving its block raises an error that names every command that failed."""

    def __init__(self) -> None:
        self._failed: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._failed and error is None:
            raise DevError("\n  ".join(["failed:", *self._failed]))

    def run(self, command: Sequence[str]) -> None:
        say(" ".join(command))
        started = time.monotonic()
        with self._running(command, {}, sys.stdout):
            pass
        say(f"that took {time.monotonic() - started:.0f} s")

    @contextmanager
    def meanwhile(self, command: Sequence[str], **variables: str) -> Iterator[None]:
        """Run the command beside the block, and show its output once both have ended."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            try:
                with self._running(command, variables, output):
                    yield
            finally:
                output.seek(0)
                say(f"meanwhile, {' '.join(command)}\n{output.read()}")

    @contextmanager
    def _running(self, command: Sequence[str], variables: dict[str, str], output: IO[str]) -> Iterator[None]:
        environment = {**os.environ, "PATH": f"{VENV_BIN}:{os.environ.get('PATH', '')}", **variables}
        with subprocess.Popen(command, cwd=CHECKOUT, env=environment, stdout=output, stderr=output) as child:
            yield
        if child.returncode:
            self._failed.append(" ".join(command))
