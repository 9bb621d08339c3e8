"""The webhook on exec, attach and ephemeral containers. It answers only once the session is stored.

That is on its pod, or, if the pod's marks can't be written and `strict` is off, among the deferred sessions.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import structlog
from prometheus_client import Counter, Histogram

from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.denials import quote
from podshed.kube.events import Events
from podshed.kube.objects import Metadata, Pod
from podshed.kube.resources import PODS
from podshed.marks.deferred import Deferred
from podshed.marks.dry_run import DRY_RUN_POD
from podshed.marks.identity import naming_extra
from podshed.marks.pod import Marks, read_marks
from podshed.marks.records import Session
from podshed.policy.rules import Policy
from podshed.service.admission import AdmissionRequest, Verdict
from podshed.service.tasks import in_background
from podshed.sessions.admission.dry_run import try_marks
from podshed.sessions.admission.request import entries_of
from podshed.sessions.deferred_store import DeferredStore
from podshed.sessions.entry import Entry, judge, open_session
from podshed.sessions.reports import report_unrecorded
from podshed.sessions.writer import MarkWriter

# Audit annotations, which the API server prefixes with the webhook's name and a slash.
SESSION_ANNOTATION = "session"  # the ids of the sessions that were recorded, joined by commas
SKIPPED_ANNOTATION = "skipped"  # why there is none, if that was intended

# The API server waits for 10 s. Answering first gives the user the cause, not a bare time-out.
_PATIENCE_SECONDS = 9.0
_DEFERRAL_SECONDS = 2.0
_TOO_SLOW = "the API server was too slow, as when another admission webhook hangs"

_ADMISSIONS = Counter(
    "podshed_admissions",
    "Attempts to enter a pod: recorded, ignored, no-pod, dry-run, claimed, quarantined or failed.",
    ["result"],
)
_SECONDS = Histogram("podshed_admission_seconds", "Time that recording adds to a request.")
for _result in ("recorded", "ignored", "no-pod", "dry-run", "claimed", "quarantined", "failed"):
    _ADMISSIONS.labels(_result)

log = structlog.get_logger()


class _Claimed(Exception):
    pass


class _Quarantined(Exception):
    pass


@dataclass
class _Deferral:
    pod: Metadata | None = None
    sessions: Mapping[str, Session] = field(default_factory=dict)
    is_stored: bool = False


@dataclass(frozen=True)
class SessionWebhook:
    client: Client
    writer: MarkWriter
    store: DeferredStore
    events: Events
    policy: Callable[[], Policy]
    function_namespace: str
    quarantine_refusal: Callable[[AdmissionRequest, str], Awaitable[str]]
    is_for_an_admin: bool = False

    async def admit(self, request: AdmissionRequest, *, strict: bool) -> Verdict:
        entries = entries_of(request, datetime.now(UTC))
        if request.dry_run:
            return _skipped("dry-run")
        if request.name == DRY_RUN_POD:
            names = [name for entry in entries.values() for name in entry.command]
            result = await try_marks(self.client, request.namespace, names, request.user_info.username)
            return _skipped("dry-run", result.as_warning())
        try:
            with _SECONDS.time():
                return await self._decide(request, entries, strict)
        except _Claimed:
            _ADMISSIONS.labels("claimed").inc()
            return Verdict(refusal=f"pod {_title(request)} is being replaced. Use its replacement.")
        except _Quarantined:
            if refusal := await self.quarantine_refusal(request, request.name):
                _ADMISSIONS.labels("quarantined").inc()
                return Verdict(refusal=refusal)
            return await replace(self, is_for_an_admin=True).admit(request, strict=strict)

    async def _decide(self, request: AdmissionRequest, entries: Mapping[str, Entry], strict: bool) -> Verdict:
        async with in_background([self._record(request, entries)]) as (recording,):
            await asyncio.wait([recording], timeout=_PATIENCE_SECONDS - (0 if strict else _DEFERRAL_SECONDS))
            error = recording.exception() if recording.done() else TimeoutError(_TOO_SLOW)
            if not isinstance(error, PodshedError | TimeoutError):
                return recording.result()
            cause = quote(error)
            # Full annotations are no outage of podshed, and would otherwise be a way to go unseen.
            if strict or (isinstance(error, ApiError) and error.annotations_are_full):
                _count_failure(request, cause, refused=True)
                words = f"podshed can't record this session on pod {_title(request)}, so it may not start"
                return Verdict(refusal=f"{words}: {cause}")
            deferral = await self._defer(request, entries, cause)
            if recording.done() and not recording.exception():  # it was only slow
                return recording.result()
        if deferral.pod and not deferral.sessions:
            return _skipped("ignored")
        _count_failure(request, cause, refused=False, deferred=deferral.is_stored)
        if deferral.pod:
            for session in deferral.sessions.values():
                report_unrecorded(self.events, deferral.pod, session, cause, deferred=deferral.is_stored)
        # With no annotation, an audit feed takes the session for one that was missed, and records it.
        ids = ",".join(deferral.sessions)
        return Verdict(audit_annotations={SESSION_ANNOTATION: ids} if deferral.is_stored else {})

    def _new_sessions(self, entries: Mapping[str, Entry], pod: Pod, marks: Marks) -> dict[str, Session]:
        if marks.quarantined and not self.is_for_an_admin:  # whatever the policy would ignore
            raise _Quarantined
        sessions = {}
        for session_id, entry in entries.items():
            session = judge(entry, pod, self.policy(), self.function_namespace)
            known = marks.sessions.get(session_id)
            if session is None or (known and known.open):
                continue
            # An evicted pod can still be entered while it shuts down, to see why that takes long.
            if marks.claimed(entry.at) and not pod.metadata.deletion_timestamp:
                raise _Claimed
            sessions[session_id] = session
        return sessions

    async def _record(self, request: AdmissionRequest, entries: Mapping[str, Entry]) -> Verdict:
        def change(pod: Pod, marks: Marks) -> Marks:
            for session_id, session in self._new_sessions(entries, pod, marks).items():
                marks = open_session(marks, session_id, session)
            return marks

        marks = await self.writer.update(request.namespace, request.name, change)
        if marks is None:
            # kubectl shows no warnings for exec. `doctor` reads this one, as proof that the call got here.
            return _skipped("no-pod", "podshed: no such pod, so nothing was recorded")
        recorded = [session_id for session_id in entries if session_id in marks.sessions]
        if not recorded:
            return _skipped("ignored")
        _ADMISSIONS.labels("recorded").inc()
        return Verdict(audit_annotations={SESSION_ANNOTATION: ",".join(recorded)})

    async def _defer(self, request: AdmissionRequest, entries: Mapping[str, Entry], cause: str) -> _Deferral:
        """Gets as far as it can in the time that is left."""
        deferral, where = _Deferral(), (request.namespace, request.name)

        async def look() -> tuple[Metadata, dict[str, Session]]:
            pod = await self.client.get(PODS, *where, into=Pod)
            # A write whose answer was lost may have stored these very sessions. They are not to be ignored.
            marks = replace(read_marks(pod.metadata), sessions={})
            return pod.metadata, self._new_sessions(entries, pod, marks)

        try:
            async with asyncio.timeout(_DEFERRAL_SECONDS):
                deferral.pod, deferral.sessions = await look()
                await self.store.add([Deferred(*where, *item, cause) for item in deferral.sessions.items()])
                deferral.is_stored = True
                # The evicter claims, and then reads the store. This is the reverse, so one sees the other.
                await look()
        except (PodshedError, TimeoutError) as error:
            if not deferral.is_stored:
                why = quote(error) or _TOO_SLOW
                log.error("session not deferred", namespace=request.namespace, pod=request.name, error=why)
        return deferral


def _title(request: AdmissionRequest) -> str:
    return f"{request.namespace}/{request.name}"


def _count_failure(request: AdmissionRequest, cause: str, *, refused: bool, deferred: bool = False) -> None:
    _ADMISSIONS.labels("failed").inc()
    who = {"user": request.user_info.username, "userExtra": naming_extra(request.user_info.extra)}
    where = {"namespace": request.namespace, "pod": request.name}
    log.error("session not recorded", refused=refused, deferred=deferred, error=cause, **where, **who)


def _skipped(why: str, *warnings: str) -> Verdict:
    _ADMISSIONS.labels(why).inc()
    return Verdict(audit_annotations={SKIPPED_ANNOTATION: why}, warnings=warnings)
