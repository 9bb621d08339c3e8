"""The `docker` that kustomize and kpt start. It decides nothing: it passes the call to a broker."""

from __future__ import annotations

import os
import sys
from typing import Any, NoReturn

from podshed.functions.docker.flags import parse_run
from podshed.functions.protocol import client
from podshed.functions.protocol.calls import MAX_STREAM_BYTES, Caller, CallFailed, Result

# The oldest Docker that kpt accepts.
_VERSION = "20.10.0"


def main(terms: tuple[Any, ...] | None = None) -> NoReturn:
    try:
        result = _carry_out(sys.argv[1:], terms)
        _write(2, result.stderr)
        _write(1, result.stdout)
    except CallFailed as error:
        _fail(error)
    except KeyboardInterrupt:
        os._exit(130)
    except Exception as error:  # Python's own exit code, 1, would pass for the function's
        _fail(CallFailed(f"{type(error).__name__}: {error}"))
    os._exit(result.code)


def _carry_out(arguments: list[str], terms: tuple[Any, ...] | None) -> Result:
    match arguments:
        case ["run", *rest] | ["container", "run", *rest]:
            run = parse_run(rest)
            caller = Caller(*terms) if terms else _caller_from_environment()
            stdin = sys.stdin.buffer.read(MAX_STREAM_BYTES + 1) if run.reads_stdin and sys.stdin else b""
            return client.run(caller, run.call, stdin)
        case ["version", "--format" | "-f", "{{.Client.Version}}"] | [
            "version",
            "--format={{.Client.Version}}",
        ]:
            return Result(0, f"{_VERSION}\n".encode(), b"")
        case ["version"] | ["--version"]:
            return Result(0, f"podshed's stand-in for Docker version {_VERSION}\n".encode(), b"")
    asked = " ".join(["docker", *arguments[: 2 if arguments[:1] == ["version"] else 1]])
    raise CallFailed(f"podshed's stand-in for docker supports `run` and `version`, not `{asked}`")


def _caller_from_environment() -> Caller:
    socket = os.environ.get("PODSHED_BROKER")
    if not socket:
        raise CallFailed(
            "PODSHED_BROKER isn't set.\n"
            "Set it to the socket of a `podshed fn broker`, or use `podshed fn run -- COMMAND`."
        )
    return Caller(socket)


def _write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Node.js hands its children non-blocking pipes
            import select

            select.select([], [descriptor], [])


def _fail(error: CallFailed) -> NoReturn:
    try:
        _write(2, f"{error.report()}\n".encode(errors="backslashreplace"))
    finally:
        os._exit(error.exit_code)
