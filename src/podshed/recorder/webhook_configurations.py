"""podshed's two webhook configurations: how the API server finds and trusts the recorder."""

from collections.abc import Callable, Iterator

import msgspec

from podshed.installation import WEBHOOKS_NAME
from podshed.kube.client import Client
from podshed.kube.informer import Mirror
from podshed.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, named
from podshed.kube.webhooks import Webhooks
from podshed.service.tasks import together


class Registration:
    def __init__(self, client: Client, on_change: Callable[[object], None]) -> None:
        self._client = client
        only_ours = named(WEBHOOKS_NAME)
        self._mirrors = {
            resource: Mirror(client, resource, None, into=Webhooks, on_change=on_change, fields=only_ours)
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
                yield from (service.path for service in configuration.services)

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
                await self._client.patch(
                    resource, None, WEBHOOKS_NAME, patch, how="strategic", into=msgspec.Raw
                )
