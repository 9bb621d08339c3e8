"""The one way to make a client's TLS context, so that podshed trusts the CAs that kubectl trusts.

Never use `ssl.create_default_context`, or aiohttp's default. From Python 3.13 on they hold certificates to
RFC 5280's letter, which Go doesn't, and which many a cluster's CA fails.
"""

import re
import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path

from podshed.errors import PodshedError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def client_context(ca: bytes | Path | None, name: str = "the CA", *, verify: bool = True) -> ssl.SSLContext:
    """Trusts the PEM certificates in `ca` alone, or with none the system's. Errors call `ca` by `name`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, the authority need not be a root
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not ca:
        context.load_default_certs()
    elif isinstance(ca, Path):
        try:
            context.load_verify_locations(cafile=ca)
        except OSError as error:
            raise PodshedError(f"can't read a CA certificate from {ca}: {error.strerror}") from error
    else:
        for certificate in _CERTIFICATE.findall(ca.decode("ascii", "ignore")):
            with suppress(ssl.SSLError):  # as in Go, a damaged entry doesn't spoil its bundle
                context.load_verify_locations(cadata=certificate)
        if not context.cert_store_stats()["x509"]:
            raise PodshedError(f"{name} is not a certificate in PEM form")
    return context


@cache
def system_context() -> ssl.SSLContext:
    """Shared, since loading the system's CAs is slow, and connections are pooled by context."""
    return client_context(None)
