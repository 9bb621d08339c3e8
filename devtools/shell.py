"""Running programs, with failures that say what happened."""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

Argument = str | Path


class DevError(Exception):
    """Printed without a traceback. Not PodshedError: ./dev has to work while the product is broken."""


def say(message: str) -> None:
    print(f"dev: {message}\n", end="", file=sys.stderr, flush=True)  # one write, as threads call this


def run(
    *command: Argument, stdin: str = "", env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    """Return the command's output. It is shown only if the command fails."""
    try:
        done = subprocess.run(command, input=stdin, env=env, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise DevError(f"can't run {command[0]}: {error}") from None
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-4000:]
        raise DevError(f"`{shlex.join(map(str, command))}` exited with {done.returncode}:\n{output}")
    return done.stdout


@contextmanager
def beside(work: Callable[[], object]) -> Iterator[None]:
    """Do the work while the block runs. Leaving the block waits for it, and raises its error."""
    with ThreadPoolExecutor() as pool:
        doing = pool.submit(work)
        yield
        doing.result()
