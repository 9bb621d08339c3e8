"""The webhook on exec, attach and ephemeral containers. It answers only once the marks are stored."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import msgspec
import structlog
from prometheus_client import Counter, Histogram

from podshed.errors import PodshedError
from podshed.kube.client import ApiError
from podshed.kube.objects import Fields, Pod
from podshed.marks.pod import Marks
from podshed.marks.policy import Policy
from podshed.marks.records import Kind
from podshed.service.admission import AdmissionRequest, Verdict
from podshed.sessions.opening import Entry, judge, open_session
from podshed.sessions.writing import MarkWriter

# Audit annotations, which the API server prefixes with the webhook's name and a slash.
SESSION_ANNOTATION = "session"  # the ids of the sessions that were recorded, joined by commas
SKIPPED_ANNOTATION = "skipped"  # why there is none, if that was intended

# The API server waits for 10 s. Answering first gives the user the cause, not a bare time-out.
_PATIENCE_SECONDS = 9

_ADMISSIONS = Counter("podshed_admissions", "Attempts to enter a pod, by what came of them.", ["result"])
_SECONDS = Histogram("podshed_admission_seconds", "Time that recording adds to a request.")
for _result in ("recorded", "ignored", "no-pod", "dry-run", "claimed", "failed"):
    _ADMISSIONS.labels(_result)

log = structlog.get_logger()


class _Claimed(Exception):
    pass


class _Options(Fields, frozen=True):
    container: str = ""
    command: tuple[str, ...] = ()


class _DebugContainer(Fields, frozen=True):
    name: str
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _DebugSpec(Fields, frozen=True):
    ephemeral_containers: tuple[_DebugContainer, ...] = ()


class _DebuggedPod(Fields, frozen=True):
    spec: _DebugSpec


def debug_session_id(container: str, user: str) -> str:
    """The same on every call: recording changes the pod, which makes the API server ask again."""
    return "debug-" + hashlib.sha256(f"{container}\0{user}".encode(errors="replace")).hexdigest()[:12]


def entries_of(request: AdmissionRequest, now: datetime) -> dict[str, Entry]:
    """The ways in that a request opens, by session id."""
    user, groups = request.user_info.username, request.user_info.groups
    if request.sub_resource == "ephemeralcontainers":
        before, after = (
            msgspec.json.decode(pod, type=_DebuggedPod).spec.ephemeral_containers
            for pod in (request.old_object, request.object)
        )
        known = {container.name for container in before}
        return {
            # Without `command` the image's entrypoint runs, and `args` don't say what that is.
            debug_session_id(new.name, user): Entry(
                "debug", user, groups, new.name, new.command and new.command + new.args, now
            )
            for new in after
            if new.name not in known
        }
    options = msgspec.json.decode(request.object, type=_Options)
    kind: Kind = "attach" if request.sub_resource == "attach" else "exec"
    return {secrets.token_hex(6): Entry(kind, user, groups, options.container, options.command, now)}


class SessionWebhook:
    def __init__(self, writer: MarkWriter, policy: Callable[[], Policy], function_namespace: str) -> None:
        self._writer, self._policy, self._function_namespace = writer, policy, function_namespace

    async def admit(self, request: AdmissionRequest, *, strict: bool) -> Verdict:
        entries = entries_of(request, datetime.now(UTC))
        if request.dry_run:
            return _skipped("dry-run")
        pod_name = f"{request.namespace}/{request.name}"
        try:
            with _SECONDS.time():
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    return await self._record(request, entries)
        except _Claimed:
            _ADMISSIONS.labels("claimed").inc()
            return Verdict(refusal=f"pod {pod_name} is being replaced. Use its replacement.")
        except (PodshedError, TimeoutError) as error:
            cause = str(error) or "the API server was too slow"
            _ADMISSIONS.labels("failed").inc()
            who = {"namespace": request.namespace, "pod": request.name, "user": request.user_info.username}
            # Full annotations are no outage of podshed, and would otherwise be a way to go unseen.
            refused = strict or (isinstance(error, ApiError) and error.annotations_are_full)
            log.error("session not recorded", refused=refused, error=cause, **who)
            refusal = f"podshed can't record this session on pod {pod_name}, so it may not start: {cause}"
            return Verdict(refusal=refusal if refused else "")

    async def _record(self, request: AdmissionRequest, entries: Mapping[str, Entry]) -> Verdict:
        def change(pod: Pod, marks: Marks) -> Marks:
            for session_id, entry in entries.items():
                session = judge(entry, pod, self._policy(), self._function_namespace)
                known = marks.sessions.get(session_id)
                if session is None or (known and known.open):
                    continue
                # An evicted pod can still be entered while it shuts down, to see why that takes long.
                if marks.claimed(entry.at) and not pod.metadata.deletion_timestamp:
                    raise _Claimed
                marks = open_session(marks, session_id, session)
            return marks

        marks = await self._writer.update(request.namespace, request.name, change)
        if marks is None:
            # kubectl shows no warnings for exec. `doctor` reads this one, as proof that the call got here.
            return _skipped("no-pod", "podshed: no such pod, so nothing was recorded")
        recorded = [session_id for session_id in entries if session_id in marks.sessions]
        if not recorded:
            return _skipped("ignored")
        _ADMISSIONS.labels("recorded").inc()
        return Verdict(audit_annotations={SESSION_ANNOTATION: ",".join(recorded)})


def _skipped(why: str, *warnings: str) -> Verdict:
    _ADMISSIONS.labels(why).inc()
    return Verdict(audit_annotations={SKIPPED_ANNOTATION: why}, warnings=warnings)
