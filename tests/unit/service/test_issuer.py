from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store
from hypothesis import given, settings
from hypothesis import strategies as st

from podshed.service.issuer import CA_LIFE, OVERLAP, SERVING_LIFE, read_certificates, renewed

NAMES = ["podshed-recorder.podshed.svc"]
START = datetime(2030, 1, 1, tzinfo=UTC)
FIRST = renewed({}, NAMES, START)
OTHER = renewed({}, NAMES, START)
LATER = START + timedelta(days=1)


def assert_trusted(certificate, bundle, at, name=NAMES[0]):
    verifier = PolicyBuilder().store(Store(read_certificates(bundle))).time(at)
    assert verifier.build_server_verifier(x509.DNSName(name)).verify(read_certificates(certificate)[0], [])


def changed(before, after):
    return {key for key in after if after[key] != before.get(key)}


def test_a_new_certificate_is_trusted_also_by_a_clock_that_is_behind():
    assert_trusted(FIRST["tls.crt"], FIRST["ca.crt"], START - timedelta(minutes=30))


def test_a_certificate_is_renewed_with_a_third_of_its_life_left():
    due = START + SERVING_LIFE * 2 / 3
    assert renewed(FIRST, NAMES, due - timedelta(hours=1)) == FIRST
    assert changed(FIRST, renewed(FIRST, NAMES, due + timedelta(hours=1))) == {"tls.crt", "tls.key"}


def test_a_secret_restored_into_another_namespace_gets_the_new_name():
    moved = renewed(FIRST, ["podshed-recorder.other.svc"], LATER)
    assert_trusted(moved["tls.crt"], FIRST["ca.crt"], LATER, "podshed-recorder.other.svc")


def test_whoever_holds_the_old_ca_still_trusts_the_recorder_after_the_ca_is_renewed():
    late = START + CA_LIFE - timedelta(days=100)
    after = renewed(FIRST, NAMES, late)
    assert "ca.key" not in changed(FIRST, after)
    assert_trusted(after["tls.crt"], FIRST["ca.crt"], late)
    assert read_certificates(after["ca.crt"])[0].not_valid_after_utc == late + CA_LIFE


def test_a_new_ca_is_trusted_before_it_is_used_and_the_old_one_until_it_is_not():
    announced = renewed({**FIRST, "ca.key": b""}, NAMES, LATER)
    assert changed(FIRST, announced) == {"ca.crt", "ca.key"}
    used = renewed(announced, NAMES, LATER + OVERLAP)
    assert changed(announced, used) == {"tls.crt", "tls.key"}
    for served in (FIRST, used):
        assert_trusted(served["tls.crt"], announced["ca.crt"], LATER)
    done = renewed(used, NAMES, LATER + 2 * OVERLAP)
    assert changed(used, done) == {"ca.crt"}
    assert not set(read_certificates(done["ca.crt"])) & set(read_certificates(FIRST["ca.crt"]))


@pytest.mark.parametrize(
    "save",
    [lambda pem: pem.replace(b"\n", b"\r\n"), lambda pem: b"\xef\xbb\xbf" + pem, lambda pem: b"\n" + pem],
)
def test_a_ca_saved_another_way_is_the_same_ca(save):
    assert renewed({key: save(pem) for key, pem in FIRST.items()}, NAMES, LATER) == FIRST


PIECES = st.sampled_from([*FIRST.values(), *OTHER.values()])
DAMAGED = st.builds(lambda pem, cut: pem[:cut] + pem[cut + 4 :], PIECES, st.integers(0, 600))


@settings(max_examples=150, deadline=None)
@given(
    st.dictionaries(st.sampled_from(list(FIRST)), PIECES | DAMAGED | st.binary(max_size=20)),
    st.integers(1, 5000),
)
def test_whatever_is_stored_the_result_is_trusted_and_comes_to_rest(damage, days):
    now = START + timedelta(days=days)
    data = renewed(FIRST | damage, NAMES, now)
    assert renewed(data, NAMES, now) == data
    now += 2 * OVERLAP
    data = renewed(data, NAMES, now)
    assert_trusted(data["tls.crt"], data["ca.crt"], now)
    assert renewed(data, NAMES, now) == data
