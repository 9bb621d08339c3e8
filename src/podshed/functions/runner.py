"""The way in for `podshed fn run` and `podshed render`: a broker to call, and a `docker` for children."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from podshed.errors import PodshedError
from podshed.functions.docker.shim import write_shim
from podshed.functions.protocol import client
from podshed.functions.protocol.calls import Call, Caller, Result

if TYPE_CHECKING:
    from podshed.functions.broker.settings import Settings


class Runner:
    def __init__(self, caller: Caller, shim_folder: Path) -> None:
        self.caller = caller
        self._shim_folder = shim_folder

    def call(self, call: Call, stdin: bytes) -> Result:
        """Runs one function. Any failure but the function's own raises CallFailed."""
        return client.run(self.caller, call, stdin)

    def prepare(self, calls: Iterable[Call]) -> None:
        """Starts a pod for each of these calls, and returns at once. What fails, fails in `call`."""
        client.prepare(self.caller, list(calls))

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, with a `docker` first on PATH that calls on this runner's terms."""
        path = os.pathsep.join([str(self._shim_folder), base.get("PATH", os.defpath)])
        return {**base, "PATH": path}


@contextmanager
def open_runner(
    settings: Callable[[], Settings],
    *,
    project: str | None = None,
    deadline: float | None = None,
    mount_root: Path | None = None,
    expects_calls: bool = False,
    runtime: str = "pods",
    context: str | None = None,
    folder: Path | None = None,
) -> Iterator[Runner]:
    """Uses $PODSHED_BROKER, else a broker of its own, which needs no cluster until the first call.

    `deadline` is a value of `time.time()`. `settings` is called only for a broker of its own.
    `runtime` is pods, podman or docker, and `context` a context of the kubeconfig.
    Every temporary file is kept under `folder`, which must exist.
    """
    with ExitStack() as stack:
        prefix = "" if folder else "podshed-"  # macOS has no way round the limit on a socket's path
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix, dir=folder)))
        socket = os.environ.get("PODSHED_BROKER")
        if socket:
            _refuse_choices(runtime, context)
        else:
            from podshed.functions.broker.embedded import embedded_broker

            own = replace(settings(), runtime=runtime, context=context)
            socket = stack.enter_context(embedded_broker(folder, own, expects_calls=expects_calls))
        root = str(mount_root.resolve()) if mount_root else None
        caller = Caller(str(Path(socket).absolute()), project, deadline, root)
        write_shim(folder / "bin", caller)
        yield Runner(caller, folder / "bin")


def _refuse_choices(runtime: str, context: str | None) -> None:
    """To honour them would go round that broker's rules, and to ignore them would mislead."""
    if runtime != "pods" or context:
        flag = "--context" if runtime == "pods" else f"--runtime {runtime}"
        raise PodshedError(
            f"{flag} can't be used with $PODSHED_BROKER: that broker has its own cluster and rules. "
            "Leave the flag out, or unset PODSHED_BROKER."
        )
