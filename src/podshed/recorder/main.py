"""The recorder: podshed's webhooks and its audit intake, on every replica at once."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aiohttp import web

from podshed.history.pauses import PauseLogStore
from podshed.history.store import RecordStore
from podshed.history.webhook import HistoryWebhook
from podshed.keystone.admission import finish_with, warn_of_mistakes
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.events import Events
from podshed.policy.informer import PolicyInformer
from podshed.quarantine.admission import QuarantineWebhook
from podshed.recorder.cert_rotator import CertRotator
from podshed.recorder.webhook_auth import WebhookAuth
from podshed.service.admission import AdmissionRequest, Verdict, webhook
from podshed.service.probes import serve_probes
from podshed.service.server import close_connection, listen
from podshed.service.tasks import together
from podshed.sessions.admission.webhook import SessionWebhook
from podshed.sessions.argocd.terminals import ArgoCD, Terminals
from podshed.sessions.audit.intake import AuditIntake, Scope
from podshed.sessions.audit.tokens import Tokens
from podshed.sessions.deferred_store import DeferredStore
from podshed.sessions.last_entries import LAST_ENTRIES
from podshed.sessions.writer import MarkWriter

# The answer, and the start of the shell, come first.
_EVENT_DELAY_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class Settings:
    namespace: str
    namespaces: tuple[str, ...]
    entered_namespaces: tuple[str, ...]
    function_namespace: str
    tls_dir: Path | None
    client_ca: str
    audit_token_dir: Path | None
    argocd: ArgoCD | None
    https_port: int
    port: int


async def run_recorder(settings: Settings) -> None:
    LAST_ENTRIES.globs = settings.entered_namespaces
    async with Client(load_config()) as client:
        events = Events(client, "podshed-recorder")
        policy = PolicyInformer(client, settings.namespace, settings.namespaces, events)
        certificates = CertRotator(client, settings.namespace, settings.tls_dir, settings.client_ca)
        writer = MarkWriter(client, events)
        store = DeferredStore(client, settings.namespace)
        quarantine = QuarantineWebhook(client)
        sessions = SessionWebhook(
            client,
            writer,
            store,
            events,
            lambda: policy.current,
            settings.function_namespace,
            quarantine.refusal,
        )
        terminals = settings.argocd and Terminals(client, writer, settings.argocd, settings.namespaces)

        def notice_session(namespace: str, pod: str) -> None:
            if terminals:
                terminals.notice_session(namespace, pod)

        async def admit(request: AdmissionRequest, *, strict: bool) -> Verdict:
            verdict = await sessions.admit(request, strict=strict)
            notice_session(request.namespace, request.name)
            return verdict

        scope = Scope(settings.namespace, settings.function_namespace, settings.namespaces)
        tokens = Tokens(settings.audit_token_dir)
        intake = AuditIntake(writer, events, tokens, scope, lambda: policy.current, notice_session)

        app = web.Application(middlewares=[close_connection])
        auth = WebhookAuth(certificates.webhooks.paths, need_certificate=bool(settings.client_ca))
        auth.add_webhook(app, "/sessions", webhook(partial(admit, strict=False)))
        auth.add_webhook(app, "/sessions/strict", webhook(partial(admit, strict=True)))
        auth.add_webhook(app, "/quarantine", webhook(quarantine.admit))
        auth.add_webhook(app, "/finish-with", webhook(finish_with))
        auth.add_webhook(app, "/mistakes", webhook(warn_of_mistakes))
        history = HistoryWebhook(
            client, RecordStore(client), PauseLogStore(client, events, settings.namespace)
        )
        auth.add_webhook(app, "/history", webhook(history.admit))
        app.router.add_post("/audit", intake.handle)
        listening = asyncio.Event()

        async def serve_https() -> None:
            await policy.synced.wait()
            await certificates.ready.wait()
            await listen(app, settings.https_port, certificates.context, on_start=listening.set)

        await together(
            serve_probes(settings.port, listening.is_set),
            serve_https(),
            events.run(_EVENT_DELAY_SECONDS),
            policy.run(),
            certificates.run(),
            *([terminals.run()] if terminals else []),
        )
