"""A server's TLS context, whose certificate can be changed while it listens."""

import os
import ssl
import tempfile

from podshed.errors import PodshedError
from podshed.inputs.text import text_of


class ServerTls:
    """With `client_ca` (PEM), a client may show a certificate, which that CA must have signed."""

    def __init__(self, client_ca: str = "") -> None:
        self._client_ca = client_ca
        self.context = self._current = self._new_context()
        # Loading into the listening context would leave it broken if the key turned out not to fit.
        self.context.sni_callback = self._use_current

    def load(self, chain: bytes, key: bytes) -> None:
        """New connections get this certificate. If it is unusable, they keep getting the last one."""
        context = self._new_context()
        # The ssl module reads keys from files only.
        with tempfile.NamedTemporaryFile() as file:
            file.write(chain + b"\n" + key)
            file.flush()
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError as error:
                raise PodshedError(
                    f"tls.crt and tls.key are not a certificate and its key: {error}"
                ) from error
        self._current = context

    def _use_current(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._current

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        if self._client_ca:
            # Optional, because audit senders share the port and prove who they are in another way.
            context.verify_mode = ssl.CERT_OPTIONAL
            try:
                context.load_verify_locations(cadata=text_of(os.fsencode(self._client_ca)))
            except (ssl.SSLError, TypeError) as error:
                raise PodshedError(f"the client CA is not a certificate in PEM: {error}") from error
        return context
