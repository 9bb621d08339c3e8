"""The one way to ask a small program, such as a credential helper, and not outlive the question."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from podshed.errors import PodshedError

ANSWER_BYTES = 1024 * 1024


class Missing(PodshedError):
    """The program could not be started."""


class Answer(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


async def ask(
    command: Sequence[str],
    name: str,
    *,
    stdin: bytes | None = b"",
    seconds: float | None = None,
    env: Mapping[str, str] | None = None,
    shares_stderr: bool = False,
) -> Answer:
    """With `stdin=None` and `shares_stderr` the program can talk to the user. Errors call it `name`."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            env=env,
            stdin=None if stdin is None else pipe,
            stdout=pipe,
            stderr=None if shares_stderr else pipe,
        )
    except (OSError, ValueError) as error:
        raise Missing(f"can't run {name}: {getattr(error, 'strerror', None) or error}") from error
    if process.stdin:
        process.stdin.write(stdin or b"")
        process.stdin.close()
    readers = [asyncio.create_task(_read(stream, name)) for stream in (process.stdout, process.stderr)]
    try:
        async with asyncio.timeout(seconds):
            stdout, stderr = await asyncio.gather(*readers)
            return Answer(await process.wait(), stdout, stderr)
    except TimeoutError:
        raise PodshedError(f"{name} ran for over {seconds} s") from None
    finally:
        if process.returncode is None:
            await _stop(process, readers)


async def _read(stream: asyncio.StreamReader | None, name: str) -> bytes:
    output = b""
    while stream and (chunk := await stream.read(ANSWER_BYTES)):
        output += chunk
        if len(output) > ANSWER_BYTES:
            raise PodshedError(f"{name} printed more than {ANSWER_BYTES >> 20} MiB")
    return output


async def _stop(process: asyncio.subprocess.Process, readers: list[asyncio.Task[bytes]]) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    for reader in readers:
        reader.cancel()
    await asyncio.gather(*readers, return_exceptions=True)
    with suppress(TimeoutError):  # a child of the program may keep the pipes open
        await asyncio.wait_for(process.communicate(), 1)
