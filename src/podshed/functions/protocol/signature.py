"""How podshed's `docker` is told from a real one."""

from __future__ import annotations

from pathlib import Path

SIGNATURE = "# podshed's stand-in for docker"


def is_stand_in(program: str | Path) -> bool:
    try:
        with Path(program).open("rb") as file:
            return SIGNATURE.encode() in file.read(100)
    except OSError:
        return False
