"""Tells a story with real commands, and fails if one doesn't do what the story says."""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterable, Iterator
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
def shell_in(pod: str, line: str = "", container: str = "") -> Iterator[None]:
    """At a terminal in the pod, await podshed's notice and type a line. Leave when the block ends."""
    command = f"kubectl exec -it {pod}{container and ' -c ' + container} -- sh"
    _prompt(command)
    keyboard, terminal = os.openpty()
    with (
        tempfile.NamedTemporaryFile("w") as output,
        os.fdopen(keyboard, "wb", 0) as keys,
        os.fdopen(terminal) as stdin,
    ):
        shell = subprocess.Popen(command.split(), stdin=stdin, stdout=output, stderr=output)

        def wait_until_shown(pattern: str) -> str:
            seen = Path(output.name).read_text
            return wait_for("the shell to answer", lambda: _match(pattern, seen()), progress=_events)[0]

        try:
            print(wait_until_shown("podshed: .*\n"), end="", flush=True)
            if line:
                _prompt(line, "/ #")
                keys.write(f"{line}; echo ty''ped\n".encode())
                wait_until_shown("typed")
            yield
            if shell.poll() is None:
                if line:
                    print()
                    _prompt("exit", "/ #")
                keys.write(b"exit\n")
                shell.wait()
        finally:
            shell.kill()
            shell.wait()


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
