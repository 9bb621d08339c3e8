"""The audit events in whatever an API server, a log shipper or a cloud delivers."""

import binascii
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.text import decode
from podshed.sessions.audit import gke
from podshed.sessions.audit.compression import GZIP_IN_BASE64, Budget, pieces_of, unzipped
from podshed.sessions.audit.records import KINDS, SESSION_KEYS, SKIPPED_KEYS, AuditEvent
from podshed.sessions.audit.splitter import LIST_KEYS, split

# Lambda; Kinesis; AKS; CloudWatch, Pub/Sub and Vector; Fluent Bit and AKS.
_WRAPPER_KEYS = ("awslogs", "kinesis", "properties", "message", "log")
_MAX_LAYERS = 8


@dataclass
class Tally:
    accepted: int = 0
    unrelated: int = 0
    unreadable: int = 0


class Reader:
    """One body or file. `tally` grows as `events` is consumed."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.tally = Tally()
        self._budget = budget or Budget(math.inf)

    def events(self, pieces: Iterable[bytes]) -> Iterator[AuditEvent]:
        """Those that may bear on a session."""
        yield from self._from_bytes(pieces, 0)
        if self.tally.unreadable and not (self.tally.accepted or self.tally.unrelated):
            raise PodshedError("found no audit record: expected JSON, JSON lines, or either in gzip")

    def _from_bytes(self, pieces: Iterable[bytes], layer: int) -> Iterator[AuditEvent]:
        for document in split(decode(unzipped(pieces, self._budget))):
            yield from self._from_document(document, layer)

    def _from_document(self, document: object, layer: int) -> Iterator[AuditEvent]:
        if not isinstance(document, dict) or layer > _MAX_LAYERS:
            self.tally.unreadable += 1
        elif "objectRef" in document or "auditID" in document or "protoPayload" in document:
            yield from self._from_record(document)
        elif not str(document.get("category", "kube-audit")).startswith("kube-audit"):
            self.tally.unrelated += 1  # AKS's other logs, in which users' text stands unescaped
        elif lists := [document[key] for key in LIST_KEYS if isinstance(document.get(key), list)]:
            for item in lists[0]:
                yield from self._from_document(item, layer + 1)
        else:
            yield from self._from_wrapper(document, layer + 1)

    def _from_wrapper(self, wrapper: dict[str, Any], layer: int) -> Iterator[AuditEvent]:
        inner = next((wrapper[key] for key in _WRAPPER_KEYS if key in wrapper), None)
        try:
            if isinstance(inner, dict):
                yield from self._from_document(inner, layer)
            elif isinstance(inner, str) and inner.lstrip().startswith(("{", GZIP_IN_BASE64)):
                yield from self._from_bytes(pieces_of(inner.encode(errors="replace")), layer)
            elif isinstance(data := wrapper.get("data"), str):
                yield from self._from_bytes(pieces_of(binascii.a2b_base64(data)), layer)
            else:
                self.tally.unrelated += 1
        except (PodshedError, ValueError):
            self.tally.unreadable += 1

    def _from_record(self, document: dict[str, Any]) -> Iterator[AuditEvent]:
        try:
            event = _event(gke.as_audit_event(document) if "protoPayload" in document else document)
        except (msgspec.ValidationError, UnicodeError, OverflowError):
            self.tally.unreadable += 1
            return
        if event and event.relevant:
            self.tally.accepted += 1
            yield event
        else:
            self.tally.unrelated += 1


def _event(document: dict[str, Any]) -> AuditEvent | None:
    target = document.get("objectRef")
    if document.get("stage") == "RequestReceived" or not isinstance(target, dict):
        return None
    if (target.get("apiGroup") or "core") != "core":  # the API server leaves it out, but converters name it
        return None
    if target.get("resource") != "pods" or str(target.get("subresource")) not in KINDS:
        return None
    event = msgspec.convert(document, AuditEvent, strict=False)  # some shippers write 101 as 101.0 or "101"
    own = {key: text for key, text in (event.annotations or {}).items() if key in SESSION_KEYS + SKIPPED_KEYS}
    event = msgspec.structs.replace(event, annotations=own)
    # Fail here, for this record alone, on a time out of range or text that isn't Unicode.
    msgspec.json.encode((event, event.started, event.ended))
    return event
