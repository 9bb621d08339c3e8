"""The names that a shell can complete."""

import asyncio

from podshed.history.index import Entry
from podshed.history.record import POD_RECORDS
from podshed.kube.client import Client
from podshed.kube.config import context_names
from podshed.kube.objects import Object
from podshed.kube.resources import NAMESPACES, PODS, Resource
from podshed.marks.keys import SESSION_LABEL
from podshed.plugin.connection import run
from podshed.plugin.flags import Connection

_PATIENCE_SECONDS = 10


def contexts(connection: Connection) -> list[str]:
    return context_names(connection.kubeconfig)


def namespaces(connection: Connection) -> list[str]:
    return run(connection, lambda client: _names(client, NAMESPACES, ""))


def pods(connection: Connection, *, with_sessions: bool) -> list[str]:
    labels = f"{SESSION_LABEL}=active" if with_sessions else ""
    return run(connection, lambda client: _names(client, PODS, labels))


def recorded_pods(connection: Connection) -> list[str]:
    async def find(client: Client) -> list[str]:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            entries = await client.list(POD_RECORDS, client.config.namespace, into=Entry)
        return [entry.key.name for entry in entries]

    return run(connection, find)


async def _names(client: Client, resource: Resource, labels: str) -> list[str]:
    async with asyncio.timeout(_PATIENCE_SECONDS):
        found = await client.list(resource, client.config.namespace, into=Object, labels=labels)
    return [item.metadata.name for item in found]
