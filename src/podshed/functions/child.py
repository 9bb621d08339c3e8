"""Running the COMMAND of `podshed fn run` as a shell would: with its signals, and its exit code."""

import signal
import subprocess

from podshed.errors import PodshedError


class CannotRun(PodshedError):
    exit_code = 126


class NotFound(CannotRun):
    exit_code = 127


def run_child(command: list[str], env: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)  # the command may name /dev/fd/N
    except OSError as error:
        failure = NotFound if isinstance(error, FileNotFoundError) else CannotRun
        raise failure(f"can't run {command[0]}: {error.strerror}") from error
    # The child decides when to stop; the broker must outlive it to delete the pods.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))
    code = child.wait()
    return code if code >= 0 else 128 - code
