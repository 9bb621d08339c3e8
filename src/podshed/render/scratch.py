"""A render's temporary folder. It may hold secrets, so the next render removes what a killed one left."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from podshed.render.repository import real

_PREFIX = "podshed-render-"
_LOCK = "lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    parent = real(Path(tempfile.gettempdir()))
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is in use, or another render is removing it too.
            _remove_if_abandoned(folder)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        # The kernel drops the lock however this process ends. Its file gets the name only once it is held.
        with (folder / "new").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "new").rename(folder / _LOCK)
            (folder / "work").mkdir()
            (folder / "home").mkdir()
            yield folder


def _remove_if_abandoned(folder: Path) -> None:
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        return
    with (folder / _LOCK).open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The lock goes last, so that a removal which is cut short gets finished.
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == _LOCK):
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        folder.rmdir()
