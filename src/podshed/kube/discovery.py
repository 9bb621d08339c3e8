"""Asking the API server where a kind lives, because a plural can't be guessed from the kind."""

import re
from typing import NamedTuple

from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.objects import Fields
from podshed.kube.resources import Resource

_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*")


class UnknownKind(PodshedError):
    """The cluster doesn't serve this kind in this version."""


class Served(NamedTuple):
    resource: Resource
    verbs: frozenset[str]


class _Entry(Fields, frozen=True):
    name: str
    kind: str
    namespaced: bool
    verbs: frozenset[str] | None = None


class _Listing(Fields, frozen=True):
    resources: tuple[_Entry, ...] | None = None


class Discovery:
    """Reads only the group versions that are asked for, so a broken aggregated API elsewhere does no harm."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, dict[str, Served]] = {}

    async def find(self, api_version: str, kind: str) -> Served:
        """A miss is never cached: the kind's CRD may be about to be established."""
        if kind not in self._known.get(api_version, ()):
            self._known[api_version] = await self._read(api_version)
        kinds = self._known[api_version]
        if kind in kinds:
            return kinds[kind]
        alike = next((known for known in kinds if known.lower() == kind.lower()), None)
        advice = f"Did you mean {alike}?" if alike else "Check the apiVersion, or install its CRD."
        raise UnknownKind(f"the cluster has no kind {kind} in {api_version}. {advice}")

    async def _read(self, api_version: str) -> dict[str, Served]:
        if not _API_VERSION.fullmatch(api_version):
            raise PodshedError(f"{api_version!r} is not an apiVersion such as v1 or batch/v1")
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        try:
            listing = await self._client.request("GET", path, into=_Listing)
        except ApiError as error:
            if error.status == 404:
                return {}
            raise
        return {
            entry.kind: Served(
                Resource(api_version, entry.name, entry.kind, entry.namespaced), entry.verbs or frozenset()
            )
            for entry in listing.resources or ()
            if "/" not in entry.name  # a subresource
        }
