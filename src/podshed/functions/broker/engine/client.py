"""The `podman` or `docker` command, and the removal of whatever a call has made with it."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shlex import join

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import MAX_STREAM_BYTES, Result
from podshed.functions.protocol.signature import is_stand_in
from podshed.service.tasks import in_background, start_among

_PIPE, _NOWHERE = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
_REMOVAL_SECONDS = 30


class EngineFailed(PodshedError):
    pass


def find_program(name: str) -> str:
    for folder in os.get_exec_path():
        if (found := shutil.which(name, path=folder)) and not is_stand_in(found):
            return str(Path(found).absolute())
    raise PodshedError(f"--runtime {name} needs {name} on PATH. Install it, or choose another runtime.")


class Engine:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.is_podman = self.serves_podman = name == "podman"
        """Whether the client is podman, and whether what runs the containers is."""
        self._program = find_program(name)
        self._is_identified = self.is_podman
        self._unfinished: set[asyncio.Task[None]] = set()

    async def identify(self) -> None:
        """`docker` may be podman under that name, or Docker's client at podman's socket."""
        if not self._is_identified:
            client, _, server = (await self.output("version")).partition(b"Server:")
            self.is_podman = b"Podman Engine" in client
            self.serves_podman = self.is_podman or b"Podman Engine" in server
            self._is_identified = True

    async def run(self, *arguments: str, stdin: bytes = b"", cwd: Path | None = None) -> Result:
        process = await self._start([self._program, *arguments], _PIPE, os.environ, cwd=cwd)
        assert process.stdin
        process.stdin.write(stdin)
        process.stdin.close()
        try:
            return await _result_of(process)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                start_among(self._unfinished, _drain(process))

    async def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self._checked(arguments[0], await self.run(*arguments, stdin=stdin))

    @asynccontextmanager
    async def lease(self, containers: Sequence[str], volumes: Sequence[str]) -> AsyncIterator[int]:
        """A shell removes these once nobody holds the descriptor, so it does after `kill -9` too."""
        at_once = ["--time=0"] if self.is_podman else []
        removals = [["rm", "--force", "--volumes", *at_once, name] for name in containers]
        removals += [["volume", "rm", "--force", *volumes]] if volumes else []
        script = "; ".join(["read end", *(join([self._program, *words]) for words in removals)])
        watched, held = os.pipe()
        try:
            try:
                shell = await self._start(["/bin/sh", "-c", script], watched, os.environ, output=_NOWHERE)
            finally:
                os.close(watched)
            start_among(self._unfinished, _drain(shell))
            yield held
        finally:
            os.close(held)

    async def create(self, lease: int, arguments: Sequence[str], env: Mapping[str, str]) -> None:
        """It is never cut short, and holds the lease, or the container could appear after its removal."""
        command = ["/bin/sh", "-c", '"$@" </dev/null; exit', "sh", self._program, "create", *arguments]
        process = await self._start(command, lease, env)
        try:
            self._checked("create", await _result_of(process))
        finally:
            start_among(self._unfinished, _drain(process))

    async def close(self) -> None:
        if self._unfinished:
            await asyncio.wait(self._unfinished, timeout=_REMOVAL_SECONDS)

    def failure(self, verb: str, stderr: bytes) -> EngineFailed:
        return EngineFailed(f"`{self.name} {verb}` failed: {stderr[-2000:].decode(errors='replace').strip()}")

    def _checked(self, verb: str, result: Result) -> bytes:
        if result.code:
            raise self.failure(verb, result.stderr)
        return result.stdout

    async def _start(
        self,
        command: Sequence[str],
        stdin: int,
        env: Mapping[str, str],
        output: int = _PIPE,
        cwd: Path | None = None,
    ) -> asyncio.subprocess.Process:
        try:
            return await asyncio.create_subprocess_exec(
                *command,
                stdin=stdin,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                start_new_session=True,  # Ctrl-C is for podshed to act on
            )
        except OSError as error:
            raise EngineFailed(f"can't run {self.name}: {error.strerror}") from error


async def _result_of(process: asyncio.subprocess.Process) -> Result:
    async with in_background(map(_read, (process.stdout, process.stderr))) as readers:
        stdout, stderr = await asyncio.gather(*readers)
    return Result(await process.wait(), stdout, stderr)


async def _read(stream: asyncio.StreamReader | None) -> bytes:
    assert stream
    try:
        await stream.readexactly(MAX_STREAM_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial
    raise PodshedError(f"its output is over the limit of {MAX_STREAM_BYTES >> 20} MiB")


async def _drain(process: asyncio.subprocess.Process) -> None:
    """A process counts as ended only once its pipes have been read to their end."""
    await asyncio.gather(*(stream.read() for stream in (process.stdout, process.stderr) if stream))
    await process.wait()
