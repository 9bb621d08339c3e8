"""Writes the `docker` that kustomize and kpt find on PATH."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Caller
from podshed.functions.protocol.signature import SIGNATURE, is_stand_in


def write_shim(folder: Path, caller: Caller | None = None) -> Path:
    """Without a caller, the stand-in goes by $PODSHED_BROKER when it runs."""
    packages = str(Path(__file__).parents[3])
    terms = tuple(caller) if caller else None
    program = (
        f"import sys; sys.path.append({packages!a}); "
        f"from podshed.functions.standin import main; main({terms!a})"
    )
    # -I keeps the folder being rendered off sys.path. -S saves most of the interpreter's start.
    command = shlex.join([sys.executable, "-I", "-S", "-c", program])
    shim = folder / "docker"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if shim.is_symlink() or (shim.exists() and not is_stand_in(shim)):
            raise PodshedError(f"{shim} exists and isn't podshed's stand-in. Choose another folder.")
        shim.write_text(f'#!/bin/sh\n{SIGNATURE}\nexec {command} "$@"\n', encoding="utf-8")
        shim.chmod(0o755)
    except OSError as error:
        raise PodshedError(f"can't write {shim}: {error.strerror}") from error
    return shim
