"""A Unix socket's address holds about 100 bytes, and a temporary folder's path can be longer."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

_MAX_BYTES = 107


def at_path(operation: Callable[[str], object], path: str) -> None:
    """Binds or connects. On Linux, a long path is reached through an open descriptor of its folder."""
    if len(os.fsencode(path)) <= _MAX_BYTES or sys.platform != "linux":
        operation(path)
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder or ".", os.O_PATH | os.O_DIRECTORY)
    try:
        operation(f"/proc/self/fd/{descriptor}/{name}")
    finally:
        os.close(descriptor)
