"""The ConfigMaps and Secrets beside an action: where its manifest comes from, and where large outputs go.

The executor reads and writes them with the action's own account, so the controller needs no right to them.
"""

import base64
from collections import defaultdict
from datetime import datetime

from podshed.actions.executor.objects import without_secrets
from podshed.actions.executor.retry import Raced, Retrier
from podshed.actions.executor.writes import MANAGER
from podshed.actions.spec import Action, KeyReference, Output
from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.objects import Json, Object
from podshed.kube.resources import CONFIG_MAPS, SECRETS, Resource


async def read_manifest(client: Client, retry: Retrier, action: Action, source: KeyReference) -> bytes:
    namespace, name = action.metadata.namespace or client.config.namespace, f"ConfigMap {source.name}"
    try:
        found = await retry(lambda: client.find(CONFIG_MAPS, namespace, source.name, into=Json))
    except ApiError as error:
        raise PodshedError(f"can't read the manifest from {name}: {error}") from error
    if found is None:
        raise PodshedError(f"{name}, which manifestFrom names, was not found in namespace {namespace}")
    data, binary = found.get("data") or {}, found.get("binaryData") or {}
    if source.key not in data | binary:
        raise PodshedError(
            f"{name} has no key {source.key}. Its keys are: {', '.join(data | binary) or 'none'}"
        )
    # An earlier executor may have carried out another text, whose marks this one would take for its own.
    began = action.status.started_at and max(
        filter(None, (action.status.started_at, action.metadata.creation_timestamp))
    )
    if began and _last_change(found, source.key) > began:
        raise PodshedError(f"{name} was changed after the action had started. Create the action again.")
    # kubectl stores a file as binary data unless it is UTF-8.
    return str(data[source.key]).encode() if source.key in data else base64.b64decode(binary[source.key])


def _last_change(found: Json, key: str) -> datetime:
    times = [found["metadata"]["creationTimestamp"]]
    for entry in found["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1") or {}
        if entry.get("time") and any(
            f"f:{key}" in fields.get(part, ()) for part in ("f:data", "f:binaryData")
        ):
            times.append(entry["time"])
    return max(map(datetime.fromisoformat, times))


async def store_outputs(
    client: Client, retry: Retrier, namespace: str, values: dict[Output, str]
) -> list[str]:
    """Sets only the outputs' own keys. Returns what was done, in words."""
    wanted = defaultdict[tuple[Resource, str], dict[str, str]](dict)
    for output, text in values.items():
        if output.to_config_map:
            wanted[CONFIG_MAPS, output.to_config_map][output.name] = text
        elif output.to_secret:
            wanted[SECRETS, output.to_secret][output.name] = base64.b64encode(text.encode()).decode()
    done = []
    for (resource, name), data in wanted.items():
        place = f"{', '.join(data)} in {resource.kind} {name}"
        try:
            await _store(client, retry, resource, namespace, name, data)
        except ApiError as error:
            raise PodshedError(f"can't store {place}: {without_secrets(error, resource)}") from error
        done.append(f"stored {place}")
    return done


async def _store(
    client: Client, retry: Retrier, resource: Resource, namespace: str, name: str, data: dict[str, str]
) -> None:
    async def attempt() -> None:
        try:
            await client.patch(resource, namespace, name, {"data": data}, into=Object, fieldManager=MANAGER)
        except ApiError as error:
            if error.status != 404:
                raise
            await create()

    async def create() -> None:
        body = {"metadata": {"name": name}, "data": data}
        try:
            await client.create(resource, namespace, body, into=Object, fieldManager=MANAGER)
        except ApiError as error:
            if error.reason == "AlreadyExists":
                raise Raced(str(error)) from error
            raise

    await retry(attempt)
