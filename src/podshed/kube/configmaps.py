"""Writing one key of a ConfigMap that has several writers and may not exist yet."""

import msgspec

from podshed.kube.client import Client
from podshed.kube.resources import CONFIG_MAPS


async def apply_key(client: Client, namespace: str, name: str, key: str, text: str) -> None:
    """Server-side apply is the one way to create that RBAC can confine to a name.

    It removes its manager's other keys, so each key has a manager to itself.
    """
    body = {"apiVersion": "v1", "kind": CONFIG_MAPS.kind, "metadata": {"name": name}, "data": {key: text}}
    options = {"fieldManager": f"podshed-{key}", "force": "true"}
    await client.patch(CONFIG_MAPS, namespace, name, body, into=msgspec.Raw, how="apply", **options)
