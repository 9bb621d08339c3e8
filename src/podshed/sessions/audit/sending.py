"""`podshed audit send`: only the records that may bear on a session leave this machine."""

import http.client
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from io import FileIO
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.tls import client_context
from podshed.sessions.audit.reading import Reading, Tally
from podshed.sessions.audit.tokens import read_token
from podshed.sessions.audit.unpacking import PIECE_BYTES

_BATCH_RECORDS = 200
_BATCH_BYTES = 1024 * 1024
_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 35
_PAUSES = (0.25, 0.5, 1, 2, 4)
_ANSWER_BYTES = 2000


class Undelivered(PodshedError):
    pass


class Recorder:
    """The recorder's /audit, as a sender sees it."""

    def __init__(self, url: str, token_file: Path, ca_file: Path | None, server_name: str = "") -> None:
        try:
            parts = urlsplit(url)
            self._address = (parts.hostname or "", parts.port or 443)
        except ValueError as error:
            raise PodshedError(f"can't read the recorder's URL: {error}") from error
        if parts.scheme != "https" or not parts.hostname or parts.username:
            raise PodshedError("the recorder's URL must have the form https://HOST[:PORT]/audit")
        self._url, self._path = url, parts.path if parts.path.strip("/") else "/audit"
        self._server_name, self._token_file = server_name or parts.hostname, token_file
        self._tls = client_context(ca_file)
        self._token()

    def deliver(self, body: bytes) -> None:
        for pause in (*_PAUSES, None):
            try:
                status, answer = self._post(body)
            except ssl.SSLCertVerificationError as error:
                cause = f"can't trust {self._url}: {error.verify_message.rstrip('.')}"
                raise Undelivered(f"{cause}. Check --ca-file and --server-name.") from error
            except (OSError, http.client.HTTPException) as error:
                cause = f"can't reach {self._url}: {error}"
            else:
                if status == 200:
                    return
                cause = f"{self._url} answered {status}: {answer}"
                if status < 500 and status != 429:
                    raise Undelivered(cause)
            if pause is None:
                raise Undelivered(f"{cause}. Sending the same records again is safe.")
            time.sleep(pause)

    def _post(self, body: bytes) -> tuple[int, str]:
        headers = {"Authorization": b"Bearer " + self._token(), "Content-Type": b"application/x-ndjson"}
        # Connected by hand, because the address need not be the name in the certificate.
        with (
            socket.create_connection(self._address, _CONNECT_SECONDS) as plain,
            closing(http.client.HTTPConnection(*self._address)) as connection,
        ):
            connection.sock = self._tls.wrap_socket(plain, server_hostname=self._server_name)
            connection.sock.settimeout(_ANSWER_SECONDS)
            connection.request("POST", self._path, body, headers)
            with connection.getresponse() as response:
                return response.status, response.read(_ANSWER_BYTES).decode(errors="replace").strip()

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

    reading = Reading()
    try:
        for event in reading.events(_pieces(source, when_idle=flush)):
            batch.append(msgspec.json.encode(event))
            size += len(batch[-1])
            if len(batch) >= _BATCH_RECORDS or size >= _BATCH_BYTES:
                flush()
    except Undelivered:
        raise
    except (PodshedError, OSError) as error:
        flush()
        sent = f". Records sent before that: {reading.tally.accepted}." if reading.tally.accepted else ""
        raise PodshedError(f"can't read {name}: {error}{sent}") from error
    flush()
    return reading.tally


def _pieces(source: FileIO, when_idle: Callable[[], None]) -> Iterator[bytes]:
    """A record from `tail -F` must not wait for its batch to fill."""
    while True:
        if not select.select([source], [], [], 0)[0]:
            when_idle()
            select.select([source], [], [])
        if not (piece := source.read(PIECE_BYTES)):
            return
        yield piece
