"""Libraries, imported without costly parts that podshed never uses. Call these before the usual import."""

import importlib
import ssl
import sys
import threading


def import_aiohttp() -> None:
    """A third of its import goes on loading the system's CAs into two default TLS contexts.

    podshed gives every request a context of its own (see `tls.py`). One that it forgot would trust nobody.
    """
    importer, load = threading.current_thread(), ssl.SSLContext.set_default_verify_paths

    def load_for_others(self: ssl.SSLContext) -> None:
        if threading.current_thread() is not importer:
            load(self)

    ssl.SSLContext.set_default_verify_paths = load_for_others  # type: ignore[method-assign]
    try:
        importlib.import_module("aiohttp")
    finally:
        ssl.SSLContext.set_default_verify_paths = load  # type: ignore[method-assign]


def import_for_a_service() -> None:
    """If it can, structlog loads rich and Pygments to colour tracebacks. A service logs JSON."""
    import_aiohttp()
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("structlog")
        finally:
            del sys.modules["rich"]
