"""Whatever happens to the Secret and the webhooks, both replicas soon serve a trusted certificate again."""

import base64
import json
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest

from podshed.service.issuer import SERVING_LIFE, read_certificates, renewed
from tests.cluster.harness import build, run, sessions, wait_until

NAMES = ["podshed-recorder.podshed.svc", "podshed-recorder.podshed.svc.cluster.local"]
CONFIGURATIONS = ["validatingwebhookconfiguration", "mutatingwebhookconfiguration"]


@pytest.fixture
def release(module_installation, cluster):
    """Each test ends with sessions being recorded, by the same processes as before."""

    def processes():
        pods = module_installation.pods("recorder")
        return {pod["status"]["containerStatuses"][0]["containerID"] for pod in pods}

    def recorded():
        cluster.exec("web", "true", check=False)
        return sessions(cluster.get("pod", "web"))

    before = processes()
    yield module_installation
    cluster.apply(build.pod("web", build.unscheduled()))
    wait_until(recorded)
    assert processes() == before


def stored(release):
    return {
        key: base64.b64decode(text)
        for key, text in release.get("secret", "podshed-tls").get("data", {}).items()
    }


def store(release, data):
    encoded = {key: value and base64.b64encode(value).decode() for key, value in data.items()}
    release.patch("secret", "podshed-tls", {"data": encoded})


def clients(release):
    return [
        hook["clientConfig"] for kind in CONFIGURATIONS for hook in release.get(kind, "podshed")["webhooks"]
    ]


def settled(release):
    """The Secret's data, once every webhook trusts its one CA and every replica serves its certificate."""
    data = stored(release)
    assert len(data) == 4
    assert len(read_certificates(data["ca.crt"])) == 1
    assert {base64.b64decode(client.get("caBundle", "")) for client in clients(release)} == {data["ca.crt"]}
    trust = ssl.create_default_context(cadata=data["ca.crt"].decode())
    for pod in release.pods("recorder"):
        with socket.create_connection((pod["status"]["podIP"], 8443), timeout=30) as plain:
            try:
                with trust.wrap_socket(plain, server_hostname=NAMES[0]) as connection:
                    served = connection.getpeercert(binary_form=True)
            except ssl.SSLError as error:
                raise AssertionError(error) from None
        assert served == ssl.PEM_cert_to_DER_cert(data["tls.crt"].decode())
    return data


def test_an_upgrade_keeps_the_certificate_the_ca_bundle_and_the_key(release):
    before = wait_until(lambda: settled(release)), clients(release)
    version = release.get("secret", "podshed-tls")["metadata"]["resourceVersion"]
    release.upgrade({"policy": {"linger": "3s"}})
    assert (settled(release), clients(release)) == before
    assert release.get("secret", "podshed-tls")["metadata"]["resourceVersion"] == version


def test_replacing_the_objects_with_empty_ones_keeps_the_ca(release):
    before = wait_until(lambda: settled(release))
    secret, *configurations = [release.get("secret", "podshed-tls")] + [
        release.get(kind, "podshed") for kind in CONFIGURATIONS
    ]
    del secret["data"]
    for webhook in (webhook for configuration in configurations for webhook in configuration["webhooks"]):
        del webhook["clientConfig"]["caBundle"]
    emptied = {"apiVersion": "v1", "kind": "List", "items": [secret, *configurations]}
    run("kubectl", "replace", "--filename=-", stdin=json.dumps(emptied))
    assert wait_until(lambda: settled(release)) == before


def test_a_certificate_near_its_end_is_renewed_under_the_same_ca(release):
    before = wait_until(lambda: settled(release))
    long_ago = datetime.now(UTC) - SERVING_LIFE + timedelta(days=1)
    ageing = renewed({key: before[key] for key in ("ca.crt", "ca.key")}, NAMES, long_ago)
    store(release, ageing)
    after = wait_until(lambda: settled(release))
    assert after["ca.crt"] == before["ca.crt"]
    assert after["tls.crt"] not in (before["tls.crt"], ageing["tls.crt"])
    ends = read_certificates(after["tls.crt"])[0].not_valid_after_utc
    assert ends > datetime.now(UTC) + SERVING_LIFE / 2
    for pod in release.pods("recorder"):
        assert release.metric(pod, "podshed_certificate_expiry_timestamp_seconds") == ends.timestamp()


def test_removing_the_key_of_the_ca_replaces_it_and_another_ca_can_be_put_in(release):
    before = wait_until(lambda: settled(release))
    store(release, {"ca.key": None})
    assert wait_until(lambda: settled(release))["ca.crt"] != before["ca.crt"]
    store(release, {key: before[key] for key in ("ca.crt", "ca.key")})
    assert wait_until(lambda: settled(release))["ca.crt"] == before["ca.crt"]
