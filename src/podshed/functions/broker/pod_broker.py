"""The broker that runs each call in a pod."""

from __future__ import annotations

import asyncio
import os
import socket
import time
from collections.abc import Callable

from podshed.errors import PodshedError
from podshed.functions.broker.plan import Plan, admit, listed_config, look_up, make_plan
from podshed.functions.broker.pod_manager import PodManager
from podshed.functions.broker.pool import Pool, Progress
from podshed.functions.broker.pull_secrets import find_logins
from podshed.functions.broker.relay import Connection, Relay
from podshed.functions.broker.requests import CallRequest, Request
from podshed.functions.broker.rules import Case
from podshed.functions.broker.server import Broker, Outcome
from podshed.functions.broker.settings import Settings
from podshed.functions.broker.watchdog import watchdog
from podshed.inputs.user_cache import user_cache
from podshed.kube.client import Client
from podshed.oci.documents import Documents
from podshed.oci.images import Images
from podshed.oci.references import Reference
from podshed.oci.registry import Repository
from podshed.service.tasks import in_background

_TEND_SECONDS = 1


class PodBroker(Broker):
    def __init__(
        self,
        client: Client,
        settings: Settings,
        name: str,
        report: Callable[[Outcome], None] = lambda _: None,
    ) -> None:
        """Pods under this `name` that the broker doesn't know are its dead predecessor's, and are deleted."""
        super().__init__(settings, report)
        self.manager = PodManager(client, lambda: self.settings, name)
        self.pool = Pool(self.manager, lambda: self.settings)
        documents = Documents(None if settings.lasting else user_cache("images", os.environ))
        self._images = Images(self._open_repository, documents)

    async def serve(self, listener: socket.socket) -> None:
        with watchdog(self.manager.namespace, self.manager.creator.run, self.settings.context):
            try:
                async with self._answering(listener), in_background([self._watch()]) as (watching,):
                    await self._tend(watching)
            finally:
                await self.manager.close()

    async def plan(self, call: CallRequest, project: str | None) -> Plan:
        return await self._plan(admit(call, project, self.settings))

    async def _plan(self, case: Case) -> Plan:
        source = listed_config(case, self.settings) or await look_up(case, self._images)
        return make_plan(case, self.settings, source)

    async def _tend(self, watching: asyncio.Task[None]) -> None:
        try:
            while not (await asyncio.wait([watching], timeout=_TEND_SECONDS))[0]:
                self.pool.tend()
                self.manager.sweep()
            watching.result()
        finally:
            self.pool.close()
            self.manager.sweep()

    async def _watch(self) -> None:
        while True:
            try:
                await self.manager.watch()
            except PodshedError:  # a credential plugin failed; each call will meet that, and say so
                await asyncio.sleep(_TEND_SECONDS)

    def _open_repository(self, image: Reference) -> Repository:
        client, namespace = self.manager.client, self.manager.namespace
        return Repository(
            client.http,
            image,
            self.settings.insecure_registries,
            lambda image: find_logins(image, client, namespace, self.settings.pull_secrets),
        )

    async def _prepare(self, request: Request) -> None:
        calls, asked_at = request.calls[: self.settings.max_pods], time.monotonic()
        plans = await asyncio.gather(*(self.plan(c, request.project) for c in calls), return_exceptions=True)
        self.pool.prepare([plan.shape for plan in plans if isinstance(plan, Plan)], asked_at)

    async def _call(self, case: Case, connection: Connection, progress: Progress) -> int:
        try:
            plan = await self._plan(case)
            code = await Relay(self.manager, self.pool, connection, progress, self.settings.memory).run(plan)
        except PodshedError as error:
            raise PodshedError(self.manager.explain(error)) from error
        self.pool.want(plan.shape, self.settings.idle)
        return code
