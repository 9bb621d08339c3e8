"""A broker that lives as long as one command, in a thread. It needs no cluster until the first call."""

from __future__ import annotations

import importlib
import os
import select
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from podshed.errors import PodshedError
from podshed.functions.broker.settings import WITHOUT_A_CLUSTER, Settings
from podshed.functions.broker.sockets import listening
from podshed.functions.protocol import wire

if TYPE_CHECKING:
    from podshed.functions.broker.server import Broker


@contextmanager
def embedded_broker(folder: Path, settings: Settings, *, expects_calls: bool) -> Iterator[str]:
    """Yields the path of its socket. On leaving, its pods or containers are gone.

    Its imports are slow, so they wait for the first call, unless one is expected.
    """
    path = folder / "broker"
    stop, stopped = socket.socketpair()
    with listening(path) as listener, stop, stopped:
        thread = threading.Thread(
            target=_serve, args=(listener, stopped, settings, folder, expects_calls), daemon=True
        )
        thread.start()
        try:
            yield str(path)
        finally:
            stop.send(b".")
            thread.join()


def _serve(
    listener: socket.socket, stopped: socket.socket, settings: Settings, folder: Path, expects_calls: bool
) -> None:
    with listener:  # if this thread dies, callers must not wait for it
        if expects_calls:
            _import_the_broker()
        while stopped not in select.select([listener, stopped], [], [])[0]:
            _import_the_broker()
            import asyncio

            try:
                asyncio.run(_serve_until_stopped(listener, stopped, settings, folder))
            except PodshedError as error:  # there is no usable kubeconfig, or no such engine
                with listener.accept()[0] as caller, suppress(OSError):
                    caller.sendall(wire.encode({"error": f"can't run functions: {error}"}))
            else:
                return


def _import_the_broker() -> None:
    from podshed.inputs.lean_imports import import_aiohttp

    import_aiohttp()
    importlib.import_module("podshed.functions.broker.pod_broker")


async def _serve_until_stopped(
    listener: socket.socket, stopped: socket.socket, settings: Settings, folder: Path
) -> None:
    import asyncio

    loop = asyncio.get_running_loop()
    async with _open_broker(settings, folder) as broker:
        serving = loop.create_task(broker.serve(listener))

        def stop() -> None:
            loop.remove_reader(stopped)
            serving.cancel()

        loop.add_reader(stopped, stop)
        with suppress(asyncio.CancelledError):
            await serving


@asynccontextmanager
async def _open_broker(settings: Settings, folder: Path) -> AsyncIterator[Broker]:
    if settings.runtime != "pods":
        from podshed.functions.broker.engine.broker import open_engine_broker

        async with open_engine_broker(settings, folder) as broker:
            yield broker
        return

    from podshed.functions.broker.pod_broker import PodBroker
    from podshed.kube.client import Client
    from podshed.kube.config import load_config

    try:
        config = load_config(context=settings.context)
    except PodshedError as error:
        raise PodshedError(f"{error}\n{WITHOUT_A_CLUSTER}") from error
    async with Client(config) as client:
        yield PodBroker(client, settings, os.urandom(8).hex())
