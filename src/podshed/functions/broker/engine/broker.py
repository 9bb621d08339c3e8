"""The broker that runs each call in a container. Its rules and its plan are those of a pod."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from podshed.errors import PodshedError
from podshed.functions.broker.engine.client import Engine
from podshed.functions.broker.engine.container import Container
from podshed.functions.broker.engine.images import LocalImages
from podshed.functions.broker.plan import admit, listed_config, make_plan
from podshed.functions.broker.pool import Progress
from podshed.functions.broker.relay import Connection
from podshed.functions.broker.requests import Request, read_upload
from podshed.functions.broker.rules import Case
from podshed.functions.broker.server import Broker
from podshed.functions.broker.settings import Settings
from podshed.oci.images import Config


@asynccontextmanager
async def open_engine_broker(settings: Settings, folder: Path) -> AsyncIterator[Broker]:
    engine = Engine(settings.runtime, folder)
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        yield _EngineBroker(engine, LocalImages(engine, http, settings.insecure_registries), settings)


class _EngineBroker(Broker):
    def __init__(self, engine: Engine, images: LocalImages, settings: Settings) -> None:
        super().__init__(settings)
        self._engine, self._images = engine, images
        self._places = asyncio.Semaphore(settings.max_pods)

    async def serve(self, listener: socket.socket) -> None:
        try:
            async with self._answering(listener):
                await asyncio.Future[None]()
        finally:
            await self._engine.close()

    async def _prepare(self, request: Request) -> None:
        for call in request.calls:
            with suppress(PodshedError):
                await self._engine.identify()
                await self._images.resolve(admit(call, request.project, self.settings).image, call.pull)

    async def _call(self, case: Case, connection: Connection, progress: Progress) -> int:
        progress.doing = f"{self._engine.name} was getting the image"
        await self._engine.identify()
        image = await self._images.resolve(case.image, case.call.pull)
        config = image.config or Config()
        if listed := listed_config(case, self.settings):
            config = Config(entrypoint=listed.entrypoint, env=config.env)
        container = Container(self._engine, make_plan(case, self.settings, config), image.id, self.settings)
        progress.doing = "queued behind other calls (see --max-pods)"
        async with self._places:
            progress.doing = "running"
            await connection.say(ready=True)
            sizes = read_upload(await connection.hear(), case.call).sizes
            stdin, *uploads = [await connection.reader.readexactly(size) for size in sizes]
            result, changed = await container.run(stdin, uploads)
        parts = [result.stdout, result.stderr, *changed]
        connection.is_answering = True
        await connection.say(code=result.code, sizes=[len(part) for part in parts])
        for part in parts:
            await connection.send(part)
        return result.code
