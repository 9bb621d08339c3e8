"""POST /audit. It answers 200 only once the marks are stored, so a sender that retries loses nothing."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import structlog
from aiohttp import web
from prometheus_client import Counter

from podshed.errors import PodshedError
from podshed.installation import AUDIT_RECEIVED_REASON, DOCTOR_POD, RECORDER_SERVICE, evicter_user
from podshed.kube.events import Events
from podshed.kube.objects import Owner, Pod
from podshed.marks.pod import Marks
from podshed.policy.rules import Policy
from podshed.sessions.audit.compression import Budget, TooLarge, pieces_of, unzipped
from podshed.sessions.audit.effects import Circumstances, apply_event, may_change_marks
from podshed.sessions.audit.reader import Reader, Tally
from podshed.sessions.audit.records import AuditEvent
from podshed.sessions.audit.tokens import MIN_TOKEN_BYTES, Tokens
from podshed.sessions.writer import MarkWriter

BODY_BYTES = 16 * 1024 * 1024

_PATIENCE_SECONDS = 25  # the API server's webhook waits for 30
_BODIES_AT_ONCE = 2
_PODS_AT_ONCE = 8  # well below the writer's own limit, so that a backlog never makes an exec wait
_DOCTOR_SECONDS = 1

_RECORDS = Counter(
    "podshed_audit_records", "Audit records received: accepted, unrelated or unreadable.", ["result"]
)
_REQUESTS = Counter("podshed_audit_requests", "Requests to /audit, by the status of the answer.", ["code"])
for _result in asdict(Tally()):
    _RECORDS.labels(_result)
for _code in (200, 400, 401, 413, 503):
    _REQUESTS.labels(_code)

log = structlog.get_logger()


@dataclass(frozen=True)
class Scope:
    own_namespace: str
    function_namespace: str = ""
    namespaces: Collection[str] = ()  # empty: all


class AuditIntake:
    """`on_missed` gets the namespace and name of a pod that may have gained a session."""

    def __init__(
        self,
        writer: MarkWriter,
        events: Events,
        tokens: Tokens,
        scope: Scope,
        policy: Callable[[], Policy],
        on_missed: Callable[[str, str], None],
    ) -> None:
        self._writer, self._events, self._tokens, self._scope = writer, events, tokens, scope
        self._policy, self._on_missed = policy, on_missed
        self._reading = asyncio.Semaphore(_BODIES_AT_ONCE)
        self._writing = asyncio.Semaphore(_PODS_AT_ONCE)
        self._doctor_quiet_until = 0.0

    async def handle(self, request: web.Request) -> web.Response:
        try:
            self._authenticate(request)
            async with asyncio.timeout(_PATIENCE_SECONDS):
                events, tally = await self._read(request)
                await self._apply(events)
        except TimeoutError:
            _REQUESTS.labels(503).inc()
            raise _try_again(f"the records were not stored within {_PATIENCE_SECONDS} s") from None
        except web.HTTPException as refusal:
            _REQUESTS.labels(refusal.status).inc()
            raise
        _REQUESTS.labels(200).inc()
        for result, count in asdict(tally).items():
            _RECORDS.labels(result).inc(count)
        return web.json_response(asdict(tally))

    def _authenticate(self, request: web.Request) -> None:
        if self._tokens.accept(request.headers.get("Authorization", "")):
            return
        cause = "the bearer token is missing or unknown"
        if not self._tokens.current():
            cause = f"the recorder has no token of {MIN_TOKEN_BYTES} characters or more: see audit.secretName"
        raise web.HTTPUnauthorized(text=f"{cause}\n", headers={"WWW-Authenticate": "Bearer"})

    async def _read(self, request: web.Request) -> tuple[list[AuditEvent], Tally]:
        try:
            if (request.content_length or 0) > BODY_BYTES:
                raise TooLarge
            async with self._reading:
                body = await request.clone(client_max_size=BODY_BYTES).read()
                return await asyncio.to_thread(read_body, body)  # webhooks go on meanwhile
        except (TooLarge, web.HTTPRequestEntityTooLarge):
            advice = f"a body may hold {BODY_BYTES >> 20} MiB, also once unzipped. Send smaller batches.\n"
            raise web.HTTPRequestEntityTooLarge(BODY_BYTES, 0, text=advice) from None
        except web.RequestPayloadError:
            raise web.HTTPBadRequest(text="the body is cut short, or not in its Content-Encoding\n") from None
        except PodshedError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None

    async def _apply(self, events: list[AuditEvent]) -> None:
        by_pod: dict[tuple[str, str], list[AuditEvent]] = defaultdict(list)
        for event in events:
            target, watched = event.object_ref, self._scope.namespaces
            if target.name == DOCTOR_POD:
                self._answer_doctor(event)
            elif event.kind == "debug" and event.person.username == evicter_user(self._scope.own_namespace):
                continue  # it has added a witness
            elif may_change_marks(event) and (not watched or target.namespace in watched):
                by_pod[target.namespace, target.name].append(event)
        failures: list[str] = []
        pods = iter(by_pod.items())

        async def work() -> None:
            for (namespace, name), own in pods:
                try:
                    async with self._writing:
                        await self._write(namespace, name, own)
                except PodshedError as error:
                    log.error("audit records not stored", namespace=namespace, pod=name, error=str(error))
                    failures.append(f"can't mark pod {namespace}/{name}: {error}")

        await asyncio.gather(*(work() for _ in range(_PODS_AT_ONCE)))
        if failures:
            raise _try_again(failures[0])

    async def _write(self, namespace: str, name: str, events: list[AuditEvent]) -> None:
        def change(pod: Pod, marks: Marks) -> Marks:
            given = Circumstances(self._policy(), datetime.now(UTC), self._scope.function_namespace)
            for event in events:
                marks = apply_event(event, pod, marks, given)
            return marks

        await self._writer.update(namespace, name, change)
        if any(event.missed for event in events):
            self._on_missed(namespace, name)

    def _answer_doctor(self, event: AuditEvent) -> None:
        if event.ended and time.monotonic() >= self._doctor_quiet_until:
            self._doctor_quiet_until = time.monotonic() + _DOCTOR_SECONDS
            about = Owner("v1", "Service", RECORDER_SERVICE, "")
            message = f"the audit feed has delivered record {event.audit_id[:64]}"
            self._events.emit(self._scope.own_namespace, about, AUDIT_RECEIVED_REASON, message)


def read_body(body: bytes) -> tuple[list[AuditEvent], Tally]:
    budget = Budget(BODY_BYTES)
    plain = list(unzipped(pieces_of(body), budget))  # all of it first: parsing would delay the refusal
    reader = Reader(budget)
    return list(reader.events(plain)), reader.tally


def _try_again(cause: str) -> web.HTTPException:
    return web.HTTPServiceUnavailable(text=f"{cause}\n", headers={"Retry-After": "1"})
