"""Tells a story with real commands, and fails if one doesn't do what the story says."""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools import milestones
from devtools.shell import DevError, run
from devtools.waits import wait_for


def tell(text: str) -> None:
    print("\n" + _styled(textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# "), "36"))


def show(command: str, *, expect: str = "", fails: bool = False) -> str:
    """Run a shell command once. Its output must match the pattern."""
    _prompt(command)
    done = _shell(command)
    print(done.stdout, end="", flush=True)
    if bool(done.returncode) != fails or not re.search(expect, done.stdout):
        raise DevError(
            f"that wasn't expected: exit code {done.returncode}, and the demo looked for {expect!r}"
        )
    return done.stdout


def show_when(command: str, pattern: str) -> str:
    """Repeat a command until its output matches, and show that output."""
    _prompt(command)
    found = wait_for(
        f"`{command}` to show the change", lambda: _match(pattern, _shell(command).stdout), progress=_events
    )
    print(found.string, end="", flush=True)
    return found.string


@contextmanager
def shell_in(pod: str, line: str, container: str = "") -> Iterator[None]:
    """Type a line into a shell in the pod, and keep the shell open for the length of the block."""
    command = f"kubectl exec -i {pod}{container and ' -c ' + container} -- sh"
    _prompt(command)
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdin is not None
        assert shell.stdout is not None
        _prompt(line, "/ #")
        print(f"{line}; echo", file=shell.stdin, flush=True)
        if not shell.stdout.readline():
            raise DevError("the shell didn't open")
        yield
        if shell.poll() is None:
            print()
            _prompt("exit", "/ #")
        shell.communicate("exit\n")


@contextmanager
def watching(command: str) -> Iterator[Callable[[str], None]]:
    """Start a watch now, so that no short-lived state is missed. The result shows its first matching line."""
    with tempfile.NamedTemporaryFile("w") as output:
        watch = subprocess.Popen([*command.split(), "--watch"], stdout=output)
        seen = Path(output.name).read_text

        def show_line(pattern: str) -> None:
            _prompt(f"{command} --watch")
            line = wait_for(
                f"`{command}` to show the change",
                lambda: _match(f".*{pattern}.*\n", seen()),
                progress=_events,
            )
            print(seen().splitlines()[0], line[0], sep="\n", end="", flush=True)

        try:
            wait_for("the watch to begin", seen)
            yield show_line
        finally:
            watch.kill()
            watch.wait()


def quietly(command: str) -> str:
    return run("sh", "-c", command).strip()


def own_namespace() -> str:
    return quietly("kubectl config view --minify -o jsonpath={..namespace}")


def _events() -> Iterable[str]:
    return milestones.in_events(own_namespace())()


def _match(pattern: str, output: str) -> re.Match[str]:
    if found := re.search(pattern, output):
        return found
    raise DevError(f"the demo looked for {pattern!r} in:\n{output}")


def _shell(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, shell=True, text=True, input="", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def _prompt(command: str, prompt: str = "$") -> None:
    print(_styled(f"{prompt} {command}", "1"), flush=True)


def _styled(text: str, code: str) -> str:
    return f"\033[{code}m{text}\033[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text
