"""Running real programs from a test."""

import os
import shlex
import subprocess
import tempfile
from contextlib import suppress

from tests.cluster.harness.waiting import PATIENCE, wait_until


def run(*command, stdin="", env=None, cwd=None, check=True, timeout=180):
    """Return a CompletedProcess, with text unless stdin is bytes. env adds to ours; None removes a name."""
    __tracebackhide__ = True
    command = [str(word) for word in command]
    done = subprocess.run(
        command,
        input=stdin,
        env=environment(env),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        text=isinstance(stdin, str),
    )
    if check and done.returncode:
        output = f"{done.stdout[-2000:]}\n{done.stderr[-4000:]}".strip()
        raise AssertionError(f"`{shlex.join(command)}` exited with {done.returncode}:\n{output}")
    return done


def environment(changes):
    return {
        name: str(value) for name, value in {**os.environ, **(changes or {})}.items() if value is not None
    }


def protocol(spdy):
    return {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false" if spdy else "true"}


class _Kubectl:
    def __init__(self, command, stdin, env=None):
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=stdin, stdout=self._output, stderr=self._output, env=environment(env)
        )

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 24, 0).decode(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()


class Terminal(_Kubectl):
    """A kubectl that takes itself to be at a person's terminal."""

    def __init__(self, command):
        self._keyboard, own_end = os.openpty()
        super().__init__(command, own_end)
        os.close(own_end)

    def type(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def end(self):
        self.type("exit")
        self.process.wait(PATIENCE)

    def close(self):
        self.kill()
        os.close(self._keyboard)


class Session(_Kubectl):
    """A kubectl whose stdin leads to a shell in a pod."""

    def __init__(self, command, env=None):
        super().__init__(command, subprocess.PIPE, env)
        self._sent = 0

    @property
    def is_open(self):
        return self.process.poll() is None

    def send(self, line, timeout=PATIENCE):
        """Run a line in the shell, and return what it printed."""
        self._sent += 1
        end, before = f"<end {self._sent}>\n", len(self.output)
        with suppress(BrokenPipeError):  # reported below, with kubectl's reason
            os.write(self.process.stdin.fileno(), f"{line}\necho '<end {self._sent}>'\n".encode())
        wait_until(
            lambda: end in self.output or not self.is_open,
            "the shell's answer",
            timeout=timeout,
            interval=0.05,
        )
        assert end in self.output, f"kubectl exited with {self.process.returncode}: {self.output}"
        return self.output[before:].partition(end)[0]

    def end(self):
        """Leave the shell as a person would, and return kubectl's exit code."""
        self.process.communicate(b"exit 0\n", timeout=PATIENCE)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        if error_type is None and self.is_open:
            self.end()
        self.kill()
