"""Private CAs that Go accepts, though they fall short of RFC 5280."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

FLAWS = (
    "no keyUsage",
    "no subject key identifier",
    "no authority key identifier",
    "basicConstraints not critical",
    "an intermediate as the anchor",
)
_PEM = serialization.Encoding.PEM
_NAMES = [x509.DNSName("*.corp.test"), x509.IPAddress(ip_address("127.0.0.1"))]


class Issued(NamedTuple):
    ca: bytes
    chain_and_key: bytes


def issue(flaw=None, days=1):
    """A CA, and a certificate from it for *.corp.test and 127.0.0.1 that ends in so many days."""
    root = _certify("root", None, flaw) if flaw == "an intermediate as the anchor" else None
    ca = _certify("ca", root, flaw)
    leaf, key = _certify("server", ca, flaw, days)
    secret = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Issued(ca[0].public_bytes(_PEM), leaf.public_bytes(_PEM) + secret)


def _certify(title, issuer, flaw, days=1):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={title}")
    issuer_name, signer = (issuer[0].subject, issuer[1]) if issuer else (name, key)
    life = [datetime.now(UTC) + timedelta(days=offset) for offset in (-2, days)]
    builder = x509.CertificateBuilder(issuer_name, name, key.public_key(), x509.random_serial_number(), *life)
    if flaw != "no authority key identifier":
        identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
        builder = builder.add_extension(identifier, False)
    if title == "server":
        builder = builder.add_extension(x509.SubjectAlternativeName(_NAMES), False)
    else:
        is_critical = flaw != "basicConstraints not critical"
        builder = builder.add_extension(x509.BasicConstraints(True, None), is_critical)
        if flaw != "no keyUsage":
            signs = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
            builder = builder.add_extension(signs, True)
        if flaw != "no subject key identifier":
            builder = builder.add_extension(
                x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False
            )
    return builder.sign(signer, hashes.SHA256()), key
