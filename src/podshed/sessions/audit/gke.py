"""GKE logs no Kubernetes audit events, but entries of Cloud Logging's own that are made from them."""

import re
from typing import Any
from urllib.parse import urlencode

import msgspec

from podshed.kube.objects import Fields

_RESOURCE = re.compile(r"core/v1/namespaces/([^/]+)/(pods)/([^/]+)/([^/]+)(?:/[^/]+)?")
# The gRPC codes that stand for an HTTP error. A wrong guess would erase a session, so UNKNOWN isn't one.
_REFUSALS = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 10: 409, 13: 500, 14: 503, 16: 401}
_COMMAND_LABEL, _DRY_RUN_LABEL = "command.gke.io/command", "command.gke.io/dryRun"
# Cloud Logging cuts long labels, and the start of a command could match a rule that the whole doesn't.
_MAX_COMMAND_CHARACTERS = 4096


class _Principal(Fields, frozen=True):
    principal_email: str = ""
    principal_subject: str = ""


class _Status(Fields, frozen=True):
    code: int = 0


class _Payload(Fields, frozen=True):
    method_name: str = ""
    resource_name: str = ""
    authentication_info: _Principal = _Principal()
    status: _Status | None = None


class _Operation(Fields, frozen=True):
    id: str = ""
    first: bool = False
    last: bool = False


class _Entry(Fields, frozen=True):
    proto_payload: _Payload
    insert_id: str = ""
    timestamp: str = ""
    operation: _Operation = _Operation()
    labels: dict[str, str] | None = None


def as_audit_event(document: dict[str, Any]) -> dict[str, Any]:
    """Empty for an entry that is about no pod. Raises msgspec.ValidationError."""
    entry = msgspec.convert(document, _Entry, strict=False)
    payload, operation = entry.proto_payload, entry.operation
    resource = _RESOURCE.fullmatch(payload.resource_name)
    if not resource or not payload.method_name.startswith("io.k8s.core.v1.pods."):
        return {}
    principal = payload.authentication_info
    return {
        "auditID": operation.id or entry.insert_id,
        # An entry that is both may have been written at the start, and a false end would evict.
        "stage": "ResponseComplete" if operation.last and not operation.first else "ResponseStarted",
        "verb": payload.method_name.rpartition(".")[2],
        "requestURI": _request_uri(entry.labels or {}),
        "user": {"username": principal.principal_email or principal.principal_subject},
        "objectRef": dict(
            zip(("namespace", "resource", "name", "subresource"), resource.groups(), strict=True)
        ),
        "responseStatus": {"code": _REFUSALS.get(payload.status.code if payload.status else 0, 101)},
        "stageTimestamp": entry.timestamp,
        "annotations": entry.labels,
    }


def _request_uri(labels: dict[str, str]) -> str:
    """Its query alone, as far as the labels tell it. They don't show where a word with spaces ends."""
    command = labels.get(_COMMAND_LABEL, "")
    # At spaces alone, so that a rule still sees a line break as shell syntax.
    words = command.split(" ") if 0 < len(command) <= _MAX_COMMAND_CHARACTERS else []
    query = [("command", word) for word in words]
    if _DRY_RUN_LABEL in labels:
        query.append(("dryRun", labels[_DRY_RUN_LABEL]))
    return f"?{urlencode(query)}" if query else ""
