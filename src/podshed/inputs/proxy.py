"""Which proxy a request takes. The variables mean what they mean to Go, and so to kubectl.

urllib and aiohttp read them otherwise: lower case first, no CIDRs, and a leading dot also for the bare name.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TypeAlias
from urllib.parse import unquote_to_bytes, urlsplit

from yarl import URL

from podshed.errors import PodshedError

_Address: TypeAlias = IPv4Address | IPv6Address

_CIDR = re.compile(r"[0-9a-f.:]+/[0-9]+")
_HOST_AND_PORT = re.compile(r"(?:\[([^\[\]]*)\]|([^:\[\]]*)):([^:\[\]]*)")


class BadProxy(PodshedError):
    """Never quotes the setting, which may hold a password."""


@dataclass(frozen=True)
class Proxy:
    """The credentials are kept out of `url`, since aiohttp's errors quote it."""

    url: URL
    headers: Mapping[str, str] = field(repr=False)


def choose_proxy(url: URL, variables: Mapping[str, str]) -> Proxy | None:
    """None means a direct connection."""
    name, setting = _variable(variables, f"{url.scheme}_proxy")
    if not setting or _is_exempt(url, _variable(variables, "no_proxy")[1]):
        return None
    if url.scheme == "http" and variables.get("REQUEST_METHOD"):
        raise BadProxy(f"won't use {name} under CGI, where a request's header can set it. Unset it.")
    return parse_proxy(setting, name)


def parse_proxy(setting: str, name: str) -> Proxy:
    """Errors call the setting by `name`."""
    setting = setting.strip()
    with suppress(ValueError):
        parts = urlsplit(setting if "://" in setting else f"http://{setting}")
        if parts.scheme.startswith("socks"):
            raise BadProxy(f"{name} names a SOCKS proxy, which is not supported. Use an HTTP proxy.")
        # After a bare / ? or # in a password, its beginning would pass for the host and port.
        is_whole = "@" not in parts.path + parts.query + parts.fragment
        if parts.scheme in ("http", "https") and parts.hostname and is_whole:
            login, _, address = parts.netloc.rpartition("@")
            pair = unquote_to_bytes(login if ":" in login else f"{login}:")
            headers = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"} if login else {}
            return Proxy(URL(f"{parts.scheme}://{address}"), headers)
    raise BadProxy(
        f"can't read {name}. Write it as http://[USER:PASSWORD@]HOST:PORT, with the password percent-encoded."
    )


def _variable(variables: Mapping[str, str], name: str) -> tuple[str, str]:
    name = name.upper() if variables.get(name.upper()) else name
    return name, variables.get(name, "")


def _is_exempt(url: URL, no_proxy: str) -> bool:
    host = url.raw_host or ""
    address = _address(host.partition("%")[0])  # a zone is no part of the address
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = (entry.strip().lower() for entry in no_proxy.split(","))
    return any(_covers(entry, address or host, str(url.port)) for entry in entries)


def _covers(entry: str, host: _Address | str, port: str) -> bool:
    """An entry that can't be read covers nothing. Names are never resolved to be compared with addresses."""
    if entry == "*":
        return True
    if _CIDR.fullmatch(entry):
        return not isinstance(host, str) and _is_in_network(host, entry)
    if split := _HOST_AND_PORT.fullmatch(entry):
        if split[3] not in ("", port):
            return False
        entry = split[1] or split[2] or ""
    return _is_in_domain(host, entry) if isinstance(host, str) else host == _address(entry)


def _is_in_network(address: _Address, cidr: str) -> bool:
    try:
        network = ip_network(cidr, strict=False)
    except ValueError:
        return False
    if isinstance(first := network.network_address, IPv6Address) and first.ipv4_mapped:
        network = ip_network((first.ipv4_mapped, network.prefixlen - 96))
    return address in network


def _is_in_domain(host: str, entry: str) -> bool:
    """With `.` or `*.` before it, a domain stands for the names under it, and not for itself."""
    domain = entry[2:] if entry.startswith("*.") else entry.removeprefix(".")
    is_itself_covered = domain == entry
    if not domain.isascii():
        with suppress(ValueError):
            domain = URL.build(host=domain).raw_host or domain
    return bool(entry) and (host.endswith(f".{domain}") or (is_itself_covered and host == domain))


def _address(text: str) -> _Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
