"""What a render says on stderr: notes from its steps always, and on a terminal, which step is running."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from podshed.errors import printable

_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, stream: TextIO, *, live: bool) -> None:
        self.title = ""
        """The step at hand. After a failure, the one that failed."""
        self._stream = stream
        self._live = live
        self._pending = ""

    def note(self, text: str) -> None:
        self._write(printable(f"{self.title}: {text}", keep="\n\t") + "\n")

    @contextmanager
    def checking(self, title: str) -> Iterator[None]:
        self.title = title
        yield
        self.title = ""

    @contextmanager
    def running(self, title: str) -> Iterator[None]:
        started = time.monotonic()
        self._pending = f"   ...  {printable(title)[:70]}"
        self._write("")
        try:
            with self.checking(title):
                yield
            self._write(f"{time.monotonic() - started:5.1f}s  {printable(title)}\n" if self._live else "")
        finally:
            self._pending = ""
            self._write("")

    def _write(self, lines: str) -> None:
        self._stream.write(f"{_CLEAR_LINE}{lines}{self._pending}" if self._live else lines)
        self._stream.flush()
