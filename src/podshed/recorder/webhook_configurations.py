"""podshed's two webhook configurations: how the API server finds and trusts the recorder."""

from collections.abc import Callable, Iterator

import msgspec

from podshed.installation import WEBHOOKS_NAME
from podshed.kube.client import Client
from podshed.kube.informer import Informer
from podshed.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, named
from podshed.kube.webhooks import Webhooks
from podshed.service.tasks import together


class WebhookConfigurations:
    def __init__(self, client: Client, on_change: Callable[[object], None]) -> None:
        self._client = client
        only_ours = named(WEBHOOKS_NAME)
        self._informers = {
            resource: Informer(client, resource, None, into=Webhooks, on_change=on_change, fields=only_ours)
            for resource in (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS)
        }

    async def run(self) -> None:
        await together(*(informer.run() for informer in self._informers.values()))

    async def wait_until_synced(self) -> None:
        for informer in self._informers.values():
            await informer.synced.wait()

    def paths(self) -> Iterator[str]:
        for informer in self._informers.values():
            for configuration in informer.objects.values():
                yield from (service.path for service in configuration.services)

    async def trust(self, bundle: bytes) -> None:
        """Make `bundle` every webhook's caBundle."""
        for resource, informer in self._informers.items():
            for stored in list(informer.objects.values()):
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
