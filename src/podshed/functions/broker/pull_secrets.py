"""The logins that a broker tries at a registry: its pull secrets first, and then its user's own."""

from collections.abc import AsyncIterator, Sequence

import msgspec

from podshed.errors import PodshedError
from podshed.kube.client import Client
from podshed.kube.objects import Fields
from podshed.kube.resources import SECRETS
from podshed.oci.logins import Login, personal_logins, read_config, stored_logins
from podshed.oci.references import Reference


class _Secret(Fields, frozen=True):
    data: dict[str, bytes] = msgspec.field(default_factory=dict)


async def find_logins(
    image: Reference, client: Client, namespace: str, pull_secrets: Sequence[str]
) -> AsyncIterator[Login]:
    """Lazy, so that a helper runs only if no pull secret would do."""
    for name in pull_secrets:
        secret = await client.find(SECRETS, namespace, name, into=_Secret)
        if secret is None or ".dockerconfigjson" not in secret.data:
            raise PodshedError(f"there is no pull secret {name} of type dockerconfigjson in {namespace}")
        for login in stored_logins(
            read_config(secret.data[".dockerconfigjson"], f"pull secret {name}"), image
        ):
            yield login
    async for login in personal_logins(image):
        yield login
