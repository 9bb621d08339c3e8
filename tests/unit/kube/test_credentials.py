"""Credentials as a TLS server on loopback receives them."""

import asyncio
import codecs
import json
import ssl
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client, Unreachable
from podshed.kube.config import Config
from podshed.kube.kubeconfig import Plugin, Variable
from podshed.kube.objects import Json
from podshed.service.issuer import renewed

V1, V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
SERVER = renewed({}, ["api.example"], datetime.now(UTC))


def self_signed():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=oncall")
    life = [datetime.now(UTC) + timedelta(days=days) for days in (-1, 1)]
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *life).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), secret


CERTIFICATE, KEY = self_signed()


@pytest.fixture
async def config(tmp_path):
    async def echo(request):
        headers = {name: request.headers.getall(name) for name in request.headers}
        seen = {"headers": headers, "certified": bool(request.transport.get_extra_info("peercert"))}
        return web.json_response(seen, status=401 if "Bearer revoked" in str(headers) else 200)

    (tmp_path / "pair").write_bytes(SERVER["tls.crt"] + SERVER["tls.key"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pair")
    tls.load_verify_locations(cadata=CERTIFICATE.decode())
    tls.verify_mode = ssl.CERT_OPTIONAL
    app = web.Application()
    app.router.add_get("/", echo)
    server = Server(app, host="127.0.0.1")
    await server.start_server(ssl=tls)
    yield Config(f"https://127.0.0.1:{server.port}", ca=SERVER["ca.crt"], server_name="api.example")
    await server.close()


def scripted(source, version=V1, **fields):
    return Plugin(version, sys.executable, ("-S", "-c", source), **fields)


def issuing(folder, *statuses, version=V1):
    """A plugin that gives these answers in turn, and appends each request to the file `asked`."""
    answers = [json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": s}) for s in statuses]
    source = (
        "import os; log = open(os.environ['LOG'], 'a+'); log.seek(0)\n"
        f"print({answers!r}[len(log.readlines())]); print(os.environ['KUBERNETES_EXEC_INFO'], file=log)"
    )
    return scripted(source, version, env=(Variable("LOG", str(folder / "asked")),))


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


async def seen(config):
    async with Client(config) as client:
        return await client.request("GET", "/", into=Json)


async def token_of(client):
    return (await client.request("GET", "/", into=Json))["headers"]["Authorization"][0].split()[1]


@pytest.mark.parametrize("version", [V1, V1BETA1])
async def test_a_plugin_is_asked_once_for_many_requests_and_told_of_the_cluster(config, tmp_path, version):
    plugin = msgspec.structs.replace(
        issuing(tmp_path, {"token": "t"}, version=version), provide_cluster_info=True
    )
    async with Client(replace(config, plugin=plugin, plugin_config={"audience": "a"})) as client:
        assert await asyncio.gather(*(token_of(client) for _ in range(3))) == ["t"] * 3
    asked = json.loads((tmp_path / "asked").read_text())
    assert (asked["apiVersion"], asked["spec"]["interactive"]) == (version, False)
    assert (asked["spec"]["cluster"]["server"], asked["spec"]["cluster"]["config"]) == (
        config.server,
        {"audience": "a"},
    )


@pytest.mark.parametrize("version", [V1, V1BETA1])
async def test_a_plugins_certificate_is_presented(config, tmp_path, version):
    status = {"clientCertificateData": CERTIFICATE.decode(), "clientKeyData": KEY.decode()}
    assert (await seen(replace(config, plugin=issuing(tmp_path, status, version=version))))["certified"]


async def test_a_plugin_is_asked_again_after_expiry_and_after_a_refusal(config, tmp_path):
    statuses = [{"token": "brief", "expirationTimestamp": in_hours(0)}, {"token": "revoked"}]
    plugin = issuing(tmp_path, *statuses, {"token": "lasting", "expirationTimestamp": in_hours(1)})
    async with Client(replace(config, plugin=plugin)) as client:
        assert [await token_of(client) for _ in range(3)] == ["brief", "lasting", "lasting"]


async def test_a_token_file_is_read_again_after_a_refusal(config, tmp_path):
    file = tmp_path / "token"
    file.write_text("revoked")
    async with Client(replace(config, token_file=file)) as client:
        with pytest.raises(ApiError):
            await token_of(client)
        file.write_bytes(codecs.BOM_UTF8 + b"rotated\r\n")
        assert await token_of(client) == "rotated"


async def test_certificates_saved_on_windows_work(config):
    ca, certificate, key = (
        codecs.BOM_UTF8 + pem.replace(b"\n", b"\r\n") for pem in (config.ca, CERTIFICATE, KEY)
    )
    assert (await seen(replace(config, ca=ca, certificate=certificate, key=key)))["certified"]
    assert not (await seen(config))["certified"]


async def test_a_server_that_the_authority_did_not_sign_is_refused(config):
    with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
        await seen(replace(config, ca=CERTIFICATE))
    assert await seen(replace(config, ca=None, insecure=True))


async def test_impersonation_is_sent_whole(config):
    acting = replace(
        config, as_user="Zoë", as_uid="1", as_groups=("a", "b"), as_extra=(("x.example/y", "z"),)
    )
    headers = (await seen(acting))["headers"]
    assert {name: values for name, values in headers.items() if name.startswith("Impersonate")} == {
        "Impersonate-User": ["Zoë"],
        "Impersonate-Uid": ["1"],
        "Impersonate-Group": ["a", "b"],
        "Impersonate-Extra-x.example%2Fy": ["z"],
    }


def answering(status):
    return scripted(f"print({json.dumps({'kind': 'ExecCredential', 'status': status})!r})")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"plugin": Plugin(V1, "/absent/login", install_hint="Install login.")},
            "No such file.*Install login",
        ),
        ({"plugin": scripted("raise SystemExit(3)")}, "exit code 3"),
        ({"plugin": scripted("print('s3cret')")}, "did not print an ExecCredential"),
        ({"plugin": scripted("while True: print('s3cret' * 9999)")}, "more than 1 MiB"),
        ({"plugin": scripted("", interactive_mode="Always")}, "needs a terminal"),
        ({"plugin": answering({})}, "neither a token nor"),
        ({"plugin": answering({"clientCertificateData": "s3cret"})}, "neither a token nor"),
        ({"plugin": answering({"token": "s3cret\nline"})}, "not one line"),
        ({"token": "s3cret\nline"}, "not one line"),
        ({"as_user": "a\nb"}, "control character"),
        ({"ca": b"s3cret"}, "not a certificate"),
        ({"certificate": CERTIFICATE, "key": SERVER["tls.key"]}, "matching pair"),
    ],
)
async def test_an_unusable_credential_names_the_cause_and_no_secret(config, change, cause):
    with pytest.raises(PodshedError, match=cause) as refusal:
        await seen(replace(config, **change))
    assert "s3cret" not in str(refusal.value)
