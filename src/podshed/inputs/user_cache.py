"""Where a person's commands keep what they have fetched."""

import os
from collections.abc import Mapping
from pathlib import Path


def user_cache(name: str, environment: Mapping[str, str]) -> Path | None:
    """None for a user with no home, for whom `Path.expanduser` would raise."""
    folder = environment.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(folder, "podshed", name) if folder.startswith("/") else None
