"""`podshed audit send`: only the records that may bear on a session leave this machine."""

import asyncio
import select
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from io import BytesIO, FileIO
from pathlib import Path

import aiohttp
import msgspec
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.retry_after import retry_after
from podshed.inputs.tls import client_context
from podshed.inputs.web import cause_of, proxy_for, through_proxy
from podshed.sessions.audit.compression import PIECE_BYTES
from podshed.sessions.audit.reader import Reader, Tally
from podshed.sessions.audit.tokens import read_token

_BATCH_RECORDS = 200
_BATCH_BYTES = 1024 * 1024
_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=5, sock_read=35)
_PAUSES = (0.25, 0.5, 1, 2, 4)
_ANSWER_BYTES = 2000


class Undelivered(PodshedError):
    pass


class Recorder:
    """The recorder's /audit, as a sender sees it."""

    def __init__(self, url: str, token_file: Path, ca_file: Path | None, server_name: str = "") -> None:
        try:
            parts = URL(url)
        except ValueError as error:
            raise PodshedError(f"can't read the recorder's URL: {error}") from error
        if parts.scheme != "https" or not parts.host or parts.user or parts.password:
            raise PodshedError("the recorder's URL must have the form https://HOST[:PORT]/audit")
        self._url, self._target = url, parts.with_path(parts.path if parts.path.strip("/") else "/audit")
        self._server_name, self._token_file = server_name or None, token_file
        self._tls = client_context(ca_file)
        self._asked_wait = 0.0
        # A wrong setting is named now, and not when the first record comes.
        self._token()
        proxy_for(self._target)

    def deliver(self, body: bytes) -> None:
        for pause in (*_PAUSES, None):
            try:
                status, answer = self._post(body)
            except aiohttp.ClientConnectorCertificateError as error:
                fault = getattr(error.certificate_error, "verify_message", str(error.certificate_error))
                cause = f"can't trust {self._url}: {fault.rstrip('.')}"
                raise Undelivered(f"{cause}. Check --ca-file and --server-name.") from error
            except (OSError, aiohttp.ClientError) as error:
                cause = f"can't reach {self._url}: {cause_of(error)}"
            else:
                if status == 200:
                    return
                cause = f"{self._url} answered {status}: {answer}"
                if status < 500 and status != 429:
                    raise Undelivered(cause)
            if pause is None:
                raise Undelivered(f"{cause}. Sending the same records again is safe.")
            time.sleep(max(pause, self._asked_wait))

    def _post(self, body: bytes) -> tuple[int, str]:
        self._asked_wait = 0.0
        return asyncio.run(self._exchange(body))

    async def _exchange(self, body: bytes) -> tuple[int, str]:
        headers = {
            "Authorization": f"Bearer {self._token().decode()}",
            "Content-Type": "application/x-ndjson",
        }
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT, middlewares=[through_proxy]) as http,
            http.post(
                self._target,
                data=BytesIO(body),
                headers=headers,
                ssl=self._tls,
                server_hostname=self._server_name,
                allow_redirects=False,
            ) as response,
        ):
            self._asked_wait = retry_after(response.status, response.headers, datetime.now(UTC)) or 0.0
            answer = await response.content.read(_ANSWER_BYTES)
            return response.status, answer.decode(errors="replace").strip()

    def _token(self) -> bytes:
        """Read for each request, so that a sender that runs for months follows a rotation."""
        try:
            token = read_token(self._token_file)
        except PodshedError as error:
            raise Undelivered(str(error)) from error
        if not (token and token.isascii() and token.decode().isprintable()):
            raise Undelivered(f"{self._token_file} must hold a token: one line of ASCII")
        return token


def send(source: FileIO, name: str, deliver: Callable[[bytes], None]) -> Tally:
    batch: list[bytes] = []
    size = 0

    def flush() -> None:
        nonlocal size
        if batch:
            deliver(b"\n".join(batch))
        batch.clear()
        size = 0

    reader = Reader()
    try:
        for event in reader.events(_pieces(source, when_idle=flush)):
            batch.append(msgspec.json.encode(event))
            size += len(batch[-1])
            if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
                flush()
    except Undelivered:
        raise
    except (PodshedError, OSError) as error:
        flush()
        sent = f". Records sent before that: {reader.tally.accepted}." if reader.tally.accepted else ""
        raise PodshedError(f"can't read {name}: {error}{sent}") from error
    flush()
    return reader.tally


def _pieces(source: FileIO, when_idle: Callable[[], None]) -> Iterator[bytes]:
    """A record from `tail -F` must not wait for its batch to fill."""
    while True:
        if not select.select([source], [], [], 0)[0]:
            when_idle()
            select.select([source], [], [])
        if not (piece := source.read(PIECE_BYTES)):
            return
        yield piece
