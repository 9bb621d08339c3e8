"""TLS and the check of callers, over loopback."""

import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import aiohttp
import pytest
from aiohttp import web

from podshed.errors import PodshedError
from podshed.recorder.webhook_auth import WebhookAuth
from podshed.service.issuer import renewed
from podshed.service.tls import ServerTls

NAME = "recorder.test"
FIRST, SECOND = (renewed({}, [NAME], datetime.now(UTC)) for _ in range(2))


@asynccontextmanager
async def serving(tls, callers=None):
    async def answer(_):
        return web.Response()

    async def post(path="/hook", trusting=FIRST, showing=None):
        context = ssl.create_default_context(cadata=trusting["ca.crt"].decode())
        if showing:
            context.load_cert_chain(*showing)
        url = f"https://127.0.0.1:{runner.addresses[0][1]}{path}"
        async with (
            aiohttp.ClientSession() as http,
            http.post(url, ssl=context, server_hostname=NAME) as response,
        ):
            return response.status

    app = web.Application()
    (callers or WebhookAuth(lambda: ["/hook"])).add_webhook(app, "/hook", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls.context).start()
    try:
        yield post
    finally:
        await runner.cleanup()


def loaded(client_ca=""):
    tls = ServerTls(client_ca)
    tls.load(FIRST["tls.crt"], FIRST["tls.key"])
    return tls


def self_signed(folder, name):
    files = folder / f"{name}.crt", folder / f"{name}.key"
    authority = renewed({}, [name], datetime.now(UTC))
    files[0].write_bytes(authority["ca.crt"])
    files[1].write_bytes(authority["ca.key"])
    return files


async def test_a_listener_takes_a_new_certificate_and_keeps_its_own_over_a_broken_one():
    tls = loaded()
    async with serving(tls) as post:
        with pytest.raises(PodshedError, match="not a certificate and its key"):
            tls.load(SECOND["tls.crt"], FIRST["tls.key"])
        assert await post(trusting=FIRST) == 200
        tls.load(SECOND["tls.crt"], SECOND["tls.key"])
        assert await post(trusting=SECOND) == 200


async def test_a_call_needs_the_key_that_the_configuration_has_at_that_moment():
    paths = []
    async with serving(loaded(), WebhookAuth(lambda: paths)) as post:
        assert await post("/hook") == 403
        paths[:] = ["/hook"]
        assert await post("/hook") == 200
        paths[:] = ["/hook/key-abc"]
        assert [await post(f"/hook{end}") for end in ("", "/key-ab", "/key-abc")] == [403, 403, 200]


async def test_with_a_client_ca_a_call_needs_a_certificate_from_it(tmp_path):
    known, unknown = self_signed(tmp_path, "api-server"), self_signed(tmp_path, "other")
    saved_on_windows = "\ufeff" + known[0].read_text().replace("\n", "\r\n")
    async with serving(
        loaded(saved_on_windows), WebhookAuth(lambda: ["/hook"], need_certificate=True)
    ) as post:
        assert await post(showing=known) == 200
        assert await post() == 403
        with pytest.raises(aiohttp.ClientError):
            await post(showing=unknown)


def test_a_client_ca_that_is_no_certificate_is_named():
    with pytest.raises(PodshedError, match="client CA"):
        ServerTls("nonsense")
