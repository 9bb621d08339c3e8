"""How large YAML may be, and how much it may grow between being read and being written."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 200
MAX_ALIASED_BYTES = 16 * 2**20


@dataclass
class Allowance:
    """How many more bytes aliases may stand for."""

    left: int = MAX_ALIASED_BYTES


_shared: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def shared_allowance() -> Iterator[None]:
    """All files that are read inside the block draw on one allowance. Elsewhere each has its own."""
    token = _shared.set(Allowance())
    try:
        yield
    finally:
        _shared.reset(token)


def current_allowance() -> Allowance:
    return _shared.get() or Allowance()
