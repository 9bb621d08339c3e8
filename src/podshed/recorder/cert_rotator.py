"""Keeping the recorder's certificate fresh, served and trusted, on every replica at once.

Writes are conditional, and a replica serves only what it has read back from the Secret. So when two issue at
the same moment, one loses and both end up with the winner's certificate.
"""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import structlog
from prometheus_client import Gauge

from podshed.errors import PodshedError
from podshed.inputs.files import read_text
from podshed.installation import RECORDER_SERVICE, TLS_SECRET
from podshed.kube.client import ApiError, Client
from podshed.kube.informer import Informer
from podshed.kube.objects import Object
from podshed.kube.resources import SECRETS, named
from podshed.kube.workqueue import WorkQueue
from podshed.recorder.webhook_configurations import WebhookConfigurations
from podshed.service.certificates import read_certificates
from podshed.service.issuer import OVERLAP, renewed
from podshed.service.tasks import together
from podshed.service.tls import ServerTls

_FILE_BYTES = 2**20  # the most that a Secret holds
_FILE_POLL_SECONDS = 5.0
_RENEWAL_POLL_SECONDS = 600.0

_EXPIRY = Gauge(
    "podshed_certificate_expiry_timestamp_seconds", "When the certificate that is served ends.", ["secret"]
)

log = structlog.get_logger()


class _Secret(Object, frozen=True):
    data: dict[str, bytes] = {}


class CertRotator:
    """With `tls_dir`, somebody else issues the certificate and sets caBundle, and this only reloads it."""

    def __init__(self, client: Client, namespace: str, tls_dir: Path | None, client_ca: str = "") -> None:
        self._client, self._namespace, self._tls_dir = client, namespace, tls_dir
        self._tls = ServerTls(client_ca)
        self._served = (b"", b"")
        self._last_good: dict[str, bytes] = {}
        self._queue: WorkQueue[str] = WorkQueue(self._reconcile, workers=1)
        self._secrets = Informer(
            client, SECRETS, namespace, into=_Secret, on_change=self._wake, fields=named(TLS_SECRET)
        )
        self.webhooks = WebhookConfigurations(client, self._wake)
        self.context = self._tls.context
        self.ready = asyncio.Event()

    async def run(self) -> None:
        self._wake()
        watches = [self.webhooks.run(), *([] if self._tls_dir else [self._secrets.run()])]
        await together(self._queue.run(), *watches)

    def _wake(self, _: object = None) -> None:
        self._queue.add("certificate")

    async def _reconcile(self, _: str) -> float:
        await self.webhooks.wait_until_synced()
        if self._tls_dir:
            return self._reload(self._tls_dir)
        await self._secrets.synced.wait()
        try:
            return await self._renew()
        except ApiError as error:
            if error.status != 409:
                raise
            return 1.0  # the other replica was first, and the watch is about to say so

    def _reload(self, folder: Path) -> float:
        chain, key = (
            read_text(folder / name, _FILE_BYTES, errors="replace") for name in ("tls.crt", "tls.key")
        )
        self._serve(chain.encode(), key.encode())
        self.ready.set()
        return _FILE_POLL_SECONDS

    async def _renew(self) -> float:
        secret = next(iter(self._secrets.objects.values()), None)
        if secret is None:
            raise PodshedError(f"Secret {self._namespace}/{TLS_SECRET} is missing. Apply the chart again.")
        service = f"{RECORDER_SERVICE}.{self._namespace}.svc"
        # Replacing the chart's objects empties the Secret. Audit senders still trust the CA that it held.
        stored = secret.data or self._last_good
        wanted = renewed(stored, [service, f"{service}.cluster.local"], datetime.now(UTC))
        if not wanted.items() <= secret.data.items():
            patch = {"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": wanted}
            await self._client.patch(SECRETS, self._namespace, TLS_SECRET, patch, into=msgspec.Raw)
            log.info("certificate stored", new=[name for name in wanted if wanted[name] != stored.get(name)])
            return 1.0
        self._last_good = wanted
        self._serve(wanted["tls.crt"], wanted["tls.key"])
        await self.webhooks.trust(wanted["ca.crt"])
        self.ready.set()
        changing_ca = len(read_certificates(wanted["ca.crt"])) > 1
        return OVERLAP.total_seconds() / 5 if changing_ca else _RENEWAL_POLL_SECONDS

    def _serve(self, chain: bytes, key: bytes) -> None:
        if (chain, key) == self._served and self.ready.is_set():
            return
        self._tls.load(chain, key)
        self._served = (chain, key)
        for certificate in read_certificates(chain)[:1]:
            _EXPIRY.labels(TLS_SECRET).set(certificate.not_valid_after_utc.timestamp())
            log.info("certificate loaded", expires=certificate.not_valid_after_utc.isoformat())
