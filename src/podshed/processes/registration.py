"""podshed's two webhook configurations: how the API server finds and trusts the recorder."""

from collections.abc import Callable, Iterator

import msgspec

from podshed.kube.client import Client
from podshed.kube.objects import Fields, Object
from podshed.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from podshed.kube.watching import Mirror
from podshed.service.running import together

_NAME = "podshed"


class _Service(Fields, frozen=True):
    path: str = ""


class _ClientConfig(Fields, frozen=True):
    service: _Service = _Service()
    ca_bundle: bytes = b""


class _Webhook(Fields, frozen=True):
    name: str
    client_config: _ClientConfig


class _Configuration(Object, frozen=True):
    webhooks: tuple[_Webhook, ...] = ()


class Registration:
    def __init__(self, client: Client, on_change: Callable[[object], None]) -> None:
        self._client = client
        self._mirrors = {
            resource: Mirror(
                client,
                resource,
                None,
                into=_Configuration,
                on_change=on_change,
                fields=f"metadata.name={_NAME}",
            )
            for resource in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS)
        }

    async def run(self) -> None:
        await together(*(mirror.run() for mirror in self._mirrors.values()))

    async def wait_until_synced(self) -> None:
        for mirror in self._mirrors.values():
            await mirror.synced.wait()

    def paths(self) -> Iterator[str]:
        for mirror in self._mirrors.values():
            for configuration in mirror.objects.values():
                yield from (webhook.client_config.service.path for webhook in configuration.webhooks)

    async def trust(self, bundle: bytes) -> None:
        """Make `bundle` every webhook's caBundle."""
        for resource, mirror in self._mirrors.items():
            for stored in list(mirror.objects.values()):
                if all(webhook.client_config.ca_bundle == bundle for webhook in stored.webhooks):
                    continue
                patch = {
                    "metadata": {"resourceVersion": stored.metadata.resource_version},
                    "webhooks": [
                        {"name": w.name, "clientConfig": {"caBundle": bundle}} for w in stored.webhooks
                    ],
                }
                await self._client.patch(resource, None, _NAME, patch, how="strategic", into=msgspec.Raw)
