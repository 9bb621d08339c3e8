import asyncio
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.informer import Informer
from podshed.kube.objects import ConfigMap, Json
from podshed.kube.resources import CONFIG_MAPS, Resource
from podshed.kube.watch import Changed, Listed, Removed, watch
from tests.cluster.harness import wait_until


async def create(client, cluster, name, resource=CONFIG_MAPS, **data):
    body = {"metadata": {"name": name, "labels": {"watched": "yes"}}, "data": data}
    body |= {"apiVersion": resource.api_version, "kind": resource.kind}
    return await client.create(resource, cluster.namespace, body, into=Json)


@pytest.fixture
def notes(cluster):
    """A new kind, whose history starts now. That of a built-in kind may reach back to version 1."""
    resource = Resource(f"{cluster.namespace}.example.com/v1", "notes", "Note")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": resource.group, "scope": "Namespaced", "names": {"plural": "notes", "kind": "Note"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    name, kind = f"notes.{resource.group}", "CustomResourceDefinition"
    cluster.apply(
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    )
    cluster.cleanup.callback(cluster.kubectl, "delete", kind, name, "--wait=false")
    wait_until(lambda: cluster.kubectl("get", "--raw", resource.path(cluster.namespace)))
    return resource


async def test_a_watch_from_a_version_that_is_too_old_lists_again(cluster, notes):
    async with Client(load_config()) as client:
        await create(client, cluster, "one", notes)
        events = watch(client, notes, cluster.namespace, into=ConfigMap, labels="watched", since="1")
        async with aclosing(events):
            first = await anext(events)
            assert isinstance(first, Listed)
            assert [found.metadata.name for found in first.objects] == ["one"]

            await create(client, cluster, "large", notes, text="x" * 900_000)
            changed = await anext(events)
            assert isinstance(changed, Changed)
            assert len(changed.object.data["text"]) == 900_000
            await client.delete(notes, cluster.namespace, "one")
            assert isinstance(await anext(events), Removed)


@asynccontextmanager
async def relay(server):
    """A TCP relay to the API server. Emptying the set makes its open connections fall silent."""
    speaking, tasks = set(), set()

    async def pump(reader, writer, connection):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if connection in speaking:
                    writer.write(data)

    async def accept(reader, writer):
        tasks.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection(server.hostname, server.port)
        speaking.add(writer)
        try:
            await asyncio.gather(pump(reader, far_writer, writer), pump(far_reader, writer, writer))
        finally:
            writer.close()
            far_writer.close()

    listener = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield listener.sockets[0].getsockname()[1], speaking
    finally:
        listener.close()
        for task in tasks:
            task.cancel()


async def test_a_watch_that_falls_silent_recovers_and_misses_nothing(cluster, monkeypatch):
    monkeypatch.setattr("podshed.kube.watch.WATCH_SECONDS", 1)
    monkeypatch.setattr("podshed.kube.watch.SILENCE_MARGIN_SECONDS", 2)
    config, changes = load_config(), asyncio.Queue()
    async with (
        relay(urlsplit(config.server)) as (port, speaking),
        Client(config) as direct,
        Client(replace(config, server=f"https://127.0.0.1:{port}")) as relayed,
    ):
        await create(direct, cluster, "old")
        informer = Informer(
            relayed,
            CONFIG_MAPS,
            cluster.namespace,
            into=ConfigMap,
            on_change=changes.put_nowait,
            labels="watched",
        )
        running = asyncio.create_task(informer.run())
        await changes.get()
        await create(direct, cluster, "heard")
        await changes.get()

        speaking.clear()
        await direct.delete(CONFIG_MAPS, cluster.namespace, "old")
        await create(direct, cluster, "new")
        assert [(await changes.get()).metadata.name for _ in range(2)] == ["old", "new"]
        assert {found.metadata.name for found in informer.objects.values()} == {"heard", "new"}
        assert informer.error is None
        running.cancel()
        await asyncio.wait([running])
