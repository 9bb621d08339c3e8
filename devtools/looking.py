"""Reads objects straight from the API server. Waiting means reading often, and each kubectl costs 0.1 s."""

import json
import ssl
from contextlib import closing
from functools import cache
from http.client import HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from devtools.credentials import CA
from devtools.layout import API_SERVER, PKI
from devtools.shell import DevError

Object = dict[str, Any]

_VERSIONS = {
    "v1": ("pods", "events", "configmaps", "secrets"),
    "apps/v1": ("deployments", "replicasets"),
    "batch/v1": ("jobs",),
    "coordination.k8s.io/v1": ("leases",),
    "podshed.dev/v1alpha1": ("resourceactions",),
    "argoproj.io/v1alpha1": ("applications",),
}
_ROOTS = {
    plural: f"/{'apis' if '/' in version else 'api'}/{version}"
    for version, plurals in _VERSIONS.items()
    for plural in plurals
}


def knows(kind: str) -> bool:
    """A kind is spelled as for kubectl, such as pod or pods."""
    return _plural(kind) in _ROOTS


def get(namespace: str, kind: str, name: str) -> Object | None:
    found = _read(f"{_path(namespace, kind)}/{name}")
    return found and _as_kubectl_shows(found, found)


def listing(namespace: str, kind: str, selector: str = "") -> list[Object]:
    found = _read(f"{_path(namespace, kind)}?{urlencode({'labelSelector': selector})}")
    if found is None:
        raise DevError(f"the cluster has no {kind}")
    return [_as_kubectl_shows(item, found) for item in found["items"]]


def _plural(kind: str) -> str:
    return kind.removesuffix("s") + "s"


def _path(namespace: str, kind: str) -> str:
    return f"{_ROOTS[_plural(kind)]}/namespaces/{namespace}/{_plural(kind)}"


def _as_kubectl_shows(item: Object, answer: Object) -> Object:
    item["metadata"].pop("managedFields", None)
    return {"apiVersion": answer["apiVersion"], "kind": answer["kind"].removesuffix("List"), **item}


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(CA)
    context.load_cert_chain(PKI / "admin.crt", PKI / "admin.key")
    return context


def _read(path: str) -> Object | None:
    try:
        with closing(HTTPSConnection(urlsplit(API_SERVER).netloc, timeout=60, context=_tls())) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
    except (OSError, HTTPException) as error:
        raise DevError(f"can't read {path}: {error}") from None
    if response.status not in (200, 404):
        raise DevError(f"can't read {path}: {response.status} {body[:500]!r}")
    return dict(json.loads(body)) if response.status == 200 else None
