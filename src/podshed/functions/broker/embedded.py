"""A broker that lives as long as one command, in a thread. It needs no cluster until the first call."""

from __future__ import annotations

import importlib
import os
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from podshed.errors import PodshedError
from podshed.functions.broker.settings import Settings
from podshed.functions.broker.sockets import listening
from podshed.functions.protocol import wire


@contextmanager
def embedded_broker(folder: Path, settings: Settings, *, expects_calls: bool) -> Iterator[str]:
    """Yields the path of its socket. On leaving, its pods have been deleted.

    Its imports are slow, so they wait for the first call, unless one is expected.
    """
    path = folder / "broker"
    stop, stopped = socket.socketpair()
    with listening(path) as listener, stop, stopped:
        thread = threading.Thread(
            target=_serve, args=(listener, stopped, settings, expects_calls), daemon=True
        )
        thread.start()
        try:
            yield str(path)
        finally:
            stop.send(b".")
            thread.join()


def _serve(listener: socket.socket, stopped: socket.socket, settings: Settings, expects_calls: bool) -> None:
    with listener:  # if this thread dies, callers must not wait for it
        if expects_calls:
            importlib.import_module("podshed.functions.broker.server")
        while stopped not in select.select([listener, stopped], [], [])[0]:
            import asyncio

            try:
                asyncio.run(_serve_until_stopped(listener, stopped, settings))
            except PodshedError as error:  # there is no usable kubeconfig
                with listener.accept()[0] as caller, suppress(OSError):
                    caller.sendall(wire.encode({"error": f"can't run functions: {error}"}))
            else:
                return


async def _serve_until_stopped(listener: socket.socket, stopped: socket.socket, settings: Settings) -> None:
    import asyncio

    from podshed.functions.broker.server import Broker
    from podshed.kube.client import Client
    from podshed.kube.config import load_config

    loop = asyncio.get_running_loop()
    async with Client(load_config()) as client:
        serving = loop.create_task(Broker(client, settings, os.urandom(8).hex()).serve(listener))

        def stop() -> None:
            loop.remove_reader(stopped)
            serving.cancel()

        loop.add_reader(stopped, stop)
        with suppress(asyncio.CancelledError):
            await serving
