"""With cert-manager, the recorder is given files, which the kubelet swaps under it."""

import asyncio
import ssl
from datetime import UTC, datetime

from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.recorder import cert_rotator
from podshed.service.issuer import renewed

NAME = "recorder.test"


async def test_files_are_awaited_and_then_reloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(cert_rotator, "_FILE_POLL_SECONDS", 0.1)

    async def install_and_wait_until_served(port):
        issued = renewed({}, [NAME], datetime.now(UTC))
        for name in ("tls.crt", "tls.key"):
            (tmp_path / name).write_bytes(issued[name])
        trust = ssl.create_default_context(cadata=issued["ca.crt"].decode())
        while True:
            try:
                _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=trust, server_hostname=NAME)
            except OSError:
                await asyncio.sleep(0.1)
            else:
                writer.close()
                return

    async with Client(load_config()) as client, asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        kept = cert_rotator.CertRotator(client, "podshed", tmp_path)
        running = tasks.create_task(kept.run())
        server = await asyncio.get_running_loop().create_server(
            asyncio.Protocol, "127.0.0.1", 0, ssl=kept.context
        )
        await kept.webhooks.wait_until_synced()
        assert not kept.ready.is_set()
        for _ in range(2):
            await install_and_wait_until_served(server.sockets[0].getsockname()[1])
        assert kept.ready.is_set()
        server.close()
        running.cancel()
