"""What the recorder's Secret should hold. Pure, but for the randomness of new keys.

The answer depends on the Secret and the time alone, so replicas agree without talking to each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeAlias

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from podshed.service.certificates import is_signed_by, read_certificates

Key: TypeAlias = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

CA_LIFE = timedelta(days=3650)
SERVING_LIFE = timedelta(days=90)
# A new CA is trusted for this long before it is used, and the old one for as long again.
OVERLAP = timedelta(seconds=5)

_CA_RENEWAL = timedelta(days=365)
_SERVING_RENEWAL = timedelta(days=30)
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class _Pair:
    certificate: x509.Certificate
    key: Key

    def expires_within(self, span: timedelta, now: datetime) -> bool:
        return self.certificate.not_valid_after_utc < now + span


def renewed(stored: Mapping[str, bytes], names: Sequence[str], now: datetime) -> dict[str, bytes]:
    """ca.crt, ca.key, tls.crt and tls.key: the stored ones as far as they are still good."""
    trusted = read_certificates(stored.get("ca.crt", b""))
    authority = _pair(trusted, stored.get("ca.key", b""))
    if authority is None or not _is_authority(authority.certificate):
        authority = _new_authority(_new_key(), _name("podshed CA"), now)
    elif authority.expires_within(_CA_RENEWAL, now):
        # With the same key and name, whoever holds the old CA certificate can use it until it ends.
        authority = _new_authority(authority.key, authority.certificate.subject, now)

    age = now - authority.certificate.not_valid_before_utc - _CLOCK_SKEW
    former = [other for other in trusted if other != authority.certificate and abs(age) < 2 * OVERLAP]
    signers = [authority.certificate, *(former if age < OVERLAP else ())]

    serving = _pair(read_certificates(stored.get("tls.crt", b""))[:1], stored.get("tls.key", b""))
    if (
        serving is None
        or serving.expires_within(_SERVING_RENEWAL, now)
        or not set(names) <= set(_dns_names(serving.certificate))
        or not any(is_signed_by(serving.certificate, signer) for signer in signers)
    ):
        serving = _new_serving(authority, names, now)
    return {
        "ca.crt": _certificates_pem(authority.certificate, *former),
        "ca.key": _key_pem(authority.key),
        "tls.crt": _certificates_pem(serving.certificate),
        "tls.key": _key_pem(serving.key),
    }


def _pair(certificates: Sequence[x509.Certificate], key_pem: bytes) -> _Pair | None:
    try:
        key = serialization.load_pem_private_key(key_pem, password=None)
        if isinstance(key, Key):
            return next(
                (_Pair(one, key) for one in certificates if one.public_key() == key.public_key()), None
            )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    return None


def _is_authority(certificate: x509.Certificate) -> bool:
    values = (extension.value for extension in certificate.extensions)
    return any(isinstance(value, x509.BasicConstraints) and value.ca for value in values)


def _dns_names(certificate: x509.Certificate) -> list[str]:
    try:
        extension = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return []
    return extension.value.get_values_for_type(x509.DNSName)


def _new_authority(key: Key, name: x509.Name, now: datetime) -> _Pair:
    draft = (
        _draft(name, key, now, CA_LIFE)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_usage(signs_certificates=True), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    return _Pair(draft.sign(key, hashes.SHA256()), key)


def _new_serving(authority: _Pair, names: Sequence[str], now: datetime) -> _Pair:
    key = _new_key()
    signer = x509.AuthorityKeyIdentifier(_key_identifier(authority), None, None)
    draft = (
        _draft(_name("podshed-recorder"), key, now, SERVING_LIFE)
        .issuer_name(authority.certificate.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
        .add_extension(signer, critical=False)
    )
    return _Pair(draft.sign(authority.key, hashes.SHA256()), key)


def _key_identifier(authority: _Pair) -> bytes:
    """An operator's own CA may have derived it in another way."""
    for extension in authority.certificate.extensions:
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            return extension.value.digest
    return x509.SubjectKeyIdentifier.from_public_key(authority.key.public_key()).digest


def _draft(subject: x509.Name, key: Key, now: datetime, life: timedelta) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
    )


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _certificates_pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def _key_pem(key: Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
