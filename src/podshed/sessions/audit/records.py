"""The part of a Kubernetes audit event that podshed reads, and what it means."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import parse_qs

import msgspec

from podshed.installation import DOCTOR_POD
from podshed.kube.resources import could_be_name
from podshed.marks.identity import naming_extra
from podshed.marks.records import Kind, Record, Time

KINDS: dict[str, Kind] = {"exec": "exec", "attach": "attach", "ephemeralcontainers": "debug"}
WEBHOOKS = ("sessions.podshed.dev", "system.sessions.podshed.dev")
SESSION_KEYS = tuple(f"{webhook}/session" for webhook in WEBHOOKS)
SKIPPED_KEYS = tuple(f"{webhook}/skipped" for webhook in WEBHOOKS)

# The API server leaves out a parameter that has one of these, so rules must not see it either.
_BAD_PARAMETER = re.compile(r";|%(?![0-9a-fA-F]{2})")


class User(Record, frozen=True):
    username: str = ""
    groups: tuple[str, ...] | None = None
    extra: dict[str, tuple[str, ...] | None] | None = None

    def __post_init__(self) -> None:
        """Other keys hold credentials, which `podshed audit send` must not pass on."""
        kept = {key: (value,) for key, value in naming_extra(self.extra or {}).items()}
        msgspec.structs.force_setattr(self, "extra", kept or None)


class Target(Record, frozen=True):
    resource: str
    subresource: str
    namespace: str
    name: str


class Status(Record, frozen=True):
    code: int = 0


class AuditEvent(Record, frozen=True, kw_only=True):
    """Its JSON is that of audit.k8s.io/v1. The URI holds the command's arguments: never log an event."""

    audit_id: str = msgspec.field(name="auditID")
    stage: Literal["ResponseStarted", "ResponseComplete", "Panic"]
    verb: str = ""
    request_uri: str = msgspec.field(default="", name="requestURI")
    user: User = User()
    impersonated_user: User | None = None
    object_ref: Target
    response_status: Status | None = None
    request_received_timestamp: Time | None = None  # GKE doesn't give it
    stage_timestamp: Time
    annotations: dict[str, str] | None = None

    def __repr__(self) -> str:
        return f"<{self.stage} of {self.kind} at {self.stage_timestamp}>"

    @property
    def kind(self) -> Kind:
        return KINDS[self.object_ref.subresource]

    @property
    def person(self) -> User:
        """Whom admission sees."""
        return self.impersonated_user or self.user

    @property
    def started(self) -> datetime:
        return (self.request_received_timestamp or self.stage_timestamp).astimezone(UTC)

    @property
    def ended(self) -> datetime | None:
        """A debug request is over at once, while its session lasts as long as the container."""
        over = self.stage != "ResponseStarted" and self.kind != "debug"
        return self.stage_timestamp.astimezone(UTC) if over else None

    @property
    def refused(self) -> bool:
        """A panic is logged as 500 whatever had happened before it."""
        return self.stage != "Panic" and self.response_status is not None and self.response_status.code >= 300

    @property
    def session_ids(self) -> list[str]:
        notes = self.annotations or {}
        return [found for key in SESSION_KEYS for found in notes.get(key, "").split(",") if found]

    @property
    def missed(self) -> bool:
        """The request got through, and the recorder had no say."""
        answered = any(key in (self.annotations or {}) for key in SESSION_KEYS + SKIPPED_KEYS)
        return not (answered or self.refused)

    @property
    def missed_id(self) -> str:
        """The same for each record of one request. A client can choose its auditID, so that isn't enough."""
        received = self.started if self.request_received_timestamp else None
        request = msgspec.json.encode((self.audit_id, received, self.person.username, self.kind))
        return "audit-" + hashlib.sha256(request).hexdigest()[:12]

    @property
    def parameters(self) -> dict[str, list[str]]:
        pairs = self.request_uri.partition("?")[2].split("&")
        query = "&".join(pair for pair in pairs if not _BAD_PARAMETER.search(pair))
        return parse_qs(query, keep_blank_values=True)

    @property
    def relevant(self) -> bool:
        target = self.object_ref
        if target.name == DOCTOR_POD:
            return True
        if not (could_be_name(target.namespace) and could_be_name(target.name)):
            return False
        if self.kind == "debug" and (self.verb not in ("patch", "update") or "dryRun" in self.parameters):
            return False
        return bool(self.session_ids) or self.missed
