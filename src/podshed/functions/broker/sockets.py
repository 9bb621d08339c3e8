"""The broker's listening socket."""

from __future__ import annotations

import fcntl
import hashlib
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.socket_paths import at_path


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """Open to the broker's user and group. A killed broker's socket is replaced, a living one's is not."""
    with ExitStack() as stack:
        try:
            if path.exists() and not path.is_socket():
                raise PodshedError(f"can't listen at {path}: it exists and isn't a socket")
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            if path.exists() and _is_answered(path):
                raise BlockingIOError
            path.unlink(missing_ok=True)
            at_path(listener.bind, str(path))
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o660)
            listener.listen(socket.SOMAXCONN)
        except BlockingIOError:
            raise PodshedError(f"can't listen at {path}: another process already does") from None
        except OSError as error:
            raise PodshedError(f"can't listen at {path}: {error.strerror or error}") from error
        yield listener


def holders_name(path: Path) -> str:
    """The same for each broker that holds this socket in turn. Machines can share a host name and a path."""
    born = Path(f"{path}.lock").stat().st_mtime_ns
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()} {path.resolve()} {born}")).hexdigest()[:16]


def _is_answered(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            at_path(probe.connect, str(path))
        except OSError:
            return False
        return True
