"""The recorder: podshed's webhooks, on every replica at once."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aiohttp import web

from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.events import Events
from podshed.processes.certificates import Certificates
from podshed.processes.following import FollowedPolicy
from podshed.service.admission import webhook
from podshed.service.listening import listen
from podshed.service.probes import serve_probes
from podshed.service.running import together
from podshed.sessions.admitting import SessionWebhook
from podshed.sessions.writing import MarkWriter


@dataclass(frozen=True)
class Settings:
    namespace: str
    function_namespace: str
    tls_dir: Path | None
    https_port: int
    port: int


async def run_recorder(settings: Settings) -> None:
    async with Client(load_config()) as client:
        events = Events(client, "podshed-recorder")
        policy = FollowedPolicy(client, settings.namespace, events)
        certificates = Certificates(client, settings.namespace, settings.tls_dir)
        writer = MarkWriter(client, events)
        sessions = SessionWebhook(writer, lambda: policy.current, settings.function_namespace)

        app = web.Application()
        app.router.add_post("/sessions", webhook(partial(sessions.admit, strict=False)))
        app.router.add_post("/sessions/strict", webhook(partial(sessions.admit, strict=True)))
        prerequisites = (policy.mirror.synced, certificates.ready)

        async def serve_https() -> None:
            for prerequisite in prerequisites:
                await prerequisite.wait()
            await listen(app, settings.https_port, certificates.context)

        await together(
            serve_probes(settings.port, lambda: all(done.is_set() for done in prerequisites)),
            serve_https(),
            events.run(),
            policy.mirror.run(),
            certificates.run(),
        )
