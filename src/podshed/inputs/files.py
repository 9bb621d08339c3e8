"""The one way to read a small file whole."""

import codecs
import sys
from pathlib import Path

from podshed.errors import PodshedError


def read_file(path: Path | None, limit: int, name: str = "") -> bytes:
    """None is standard input. `name` stands for the path in errors. An editor's BOM is left out."""
    try:
        with path.open("rb") if path else sys.stdin.buffer as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise PodshedError(f"can't read {name or path}: {error.strerror}") from error
    if len(content) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise PodshedError(f"can't read {name or path}: it is larger than {size}")
    return content.removeprefix(codecs.BOM_UTF8)
