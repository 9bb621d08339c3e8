"""The fields that podshed reads from a node, and where its kubelet listens."""

from contextlib import suppress

import msgspec
from yarl import URL

from podshed.kube.objects import Condition, Fields

# Numbers first: a pod's DNS often doesn't know its node's name.
_ADDRESS_TYPES = ("InternalIP", "ExternalIP", "InternalDNS", "Hostname", "ExternalDNS")
_KUBELET_PORT = 10250


class _Name(Fields, frozen=True):
    name: str


class _Address(Fields, frozen=True):
    type: str
    address: str


class _Endpoint(Fields, frozen=True):
    port: int = msgspec.field(default=0, name="Port")


class _Endpoints(Fields, frozen=True):
    kubelet_endpoint: _Endpoint = _Endpoint()


class _System(Fields, frozen=True):
    operating_system: str = ""


class _Status(Fields, frozen=True):
    node_info: _System = _System()
    addresses: tuple[_Address, ...] = ()
    daemon_endpoints: _Endpoints = _Endpoints()
    conditions: tuple[Condition, ...] = ()


class Node(Fields, frozen=True):
    metadata: _Name
    status: _Status = _Status()

    @property
    def ready(self) -> bool:
        return any(found.type == "Ready" and found.status == "True" for found in self.status.conditions)

    def kubelet_urls(self, path: str) -> list[URL]:
        """One for each usable address, the likeliest first."""
        port = self.status.daemon_endpoints.kubelet_endpoint.port or _KUBELET_PORT
        urls = []
        for kind in _ADDRESS_TYPES:
            for found in self.status.addresses:
                if found.type == kind and found.address:
                    with suppress(ValueError):
                        urls.append(URL.build(scheme="https", host=found.address, port=port, path=path))
        return list(dict.fromkeys(urls))
