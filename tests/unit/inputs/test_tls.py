"""Each client against private CAs, with Python 3.13's defaults whichever Python runs the tests."""

import asyncio
import ssl

import pytest

from podshed.errors import PodshedError
from podshed.inputs.tls import client_context
from podshed.kube.client import Client
from podshed.kube.config import Config
from podshed.kube.objects import Json
from podshed.sessions.audit.sender import Recorder
from tests.unit.inputs.authorities import FLAWS, issue
from tests.unit.inputs.servers import DIGEST, agree, digest_from, serving


@pytest.fixture(autouse=True)
def strict_defaults(monkeypatch):
    create = ssl.create_default_context

    def create_strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


async def api_client(port, ca_file):
    async with Client(Config(f"https://127.0.0.1:{port}", ca=ca_file.read_bytes())) as client:
        return await client.request("GET", "/version", into=Json) == {}


async def registry_client(port, _):
    return await digest_from(f"registry.corp.test:{port}") == DIGEST


async def audit_sender(port, ca_file):
    (token := ca_file.with_name("token")).write_text("0123456789abcdef")
    recorder = Recorder(f"https://127.0.0.1:{port}/audit", token, ca_file)
    return await asyncio.to_thread(recorder.deliver, b"") is None


each_client = pytest.mark.parametrize("reaches", [api_client, registry_client, audit_sender])


@each_client
@pytest.mark.parametrize("flaw", FLAWS)
async def test_a_ca_that_go_accepts_is_accepted(trust, reaches, flaw):
    ca, pair = issue(flaw)
    async with serving(agree, pair) as port:
        assert await reaches(port, trust(ca))


@pytest.mark.parametrize("flaw", FLAWS)
async def test_strict_checks_of_whole_chains_refuse_each_of_those_cas(flaw):
    ca, pair = issue(flaw)
    context = ssl.create_default_context(cadata=ca.decode())
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    async with serving(agree, pair) as port:
        with pytest.raises(ssl.SSLCertVerificationError):
            await asyncio.open_connection("127.0.0.1", port, ssl=context)


@each_client
@pytest.mark.parametrize("fault", ["another CA", "expired"])
async def test_a_certificate_from_another_ca_or_out_of_date_is_refused(trust, reaches, fault):
    ca, pair = issue(days=-1 if fault == "expired" else 1)
    async with serving(agree, pair) as port:
        with pytest.raises(PodshedError, match=r"expired|unable to get local issuer"):
            await reaches(port, trust(ca if fault == "expired" else issue().ca))


async def test_a_certificate_for_another_name_is_refused(trust):
    ca, pair = issue()
    trust(ca)
    async with serving(agree, pair) as port:
        with pytest.raises(PodshedError, match="Hostname mismatch"):
            await digest_from(f"registry.other.test:{port}")


def test_comments_keys_and_damaged_entries_in_a_bundle_are_passed_over():
    ca, pair = issue()
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    bundle = "\ufeff# Zoë's CA\n".encode() + damaged + pair + ca.replace(b"\n", b"\r\n")
    assert [found["subject"] for found in client_context(bundle).get_ca_certs()] == [
        ((("commonName", "ca"),),)
    ]
    with pytest.raises(PodshedError, match="the bundle is not a certificate in PEM form"):
        client_context(damaged, "the bundle")
