"""Has the kernel keep Helm and Kustomize to their copy of the repository.

Both can be told to read a file or an address in more ways than can be checked beforehand: a `$ref` in a
chart's schema is one. Landlock needs no privilege, and binds only the calling thread and its children.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_NO_NEW_PRIVS = 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_CONNECT_TCP = 2
_FIRST_WITH_NETWORK = 4


def _syscall(*arguments: int | bytes | None) -> int:
    typed = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*typed)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


@cache
def version() -> int:
    """0 where the kernel lacks Landlock, or a seccomp profile hides it."""
    try:
        return _syscall(_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def can_confine(*, network: bool) -> bool:
    return version() >= (2 if network else _FIRST_WITH_NETWORK)


def confine_thread(readable: Iterable[Path], writable: Iterable[Path], *, network: bool) -> None:
    """Does as much as this kernel can. Version 1 is of no use: it forbids moving files between folders."""
    if version() < 2:
        return
    everything = (1 << (14 if version() == 2 else 15)) - 1
    blocked = _CONNECT_TCP if not network and version() >= _FIRST_WITH_NETWORK else 0
    ruleset = _syscall(_CREATE_RULESET, struct.pack("=QQ", everything, blocked), 16, 0)
    try:
        for path in readable:
            _allow(ruleset, path, _EXECUTE | _READ_FILE | _READ_DIR)
        for path in writable:
            _allow(ruleset, path, everything & ~_EXECUTE)
        ctypes.CDLL(None).prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _syscall(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: Path, access: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    try:
        if not path.is_dir():
            access &= _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
        _syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", access, descriptor), 0)
    finally:
        os.close(descriptor)
