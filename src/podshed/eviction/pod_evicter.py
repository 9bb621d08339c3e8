"""Taking a pod from "due" to "gone": what stops it, whose turn it is, and the eviction itself."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from podshed.eviction.api import REQUEST_SECONDS, Refused, evict, force
from podshed.eviction.availability import next_step, replacement_serves
from podshed.eviction.blockers import Blocked, is_dry_run, is_held, why_kept
from podshed.eviction.context import ReconcileContext
from podshed.eviction.reporter import Reporter
from podshed.eviction.schedule import Due, due_of
from podshed.eviction.siblings import SiblingLister
from podshed.eviction.turns import Lines, Pace
from podshed.eviction.workloads import Workloads
from podshed.inputs.times import format_duration, format_time
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import Metadata, Owner, Pod
from podshed.marks.pod import Marks, surge_of
from podshed.marks.records import Surge

_CLAIM = timedelta(seconds=3 * REQUEST_SECONDS)
_SHORTEST_POLL, _LONGEST_POLL = timedelta(seconds=0.5), timedelta(seconds=15)
_SHORTEST_SURGE_BREAK = timedelta(minutes=1)
_KEEP_THEIR_PLACE = ("turn", "workload", "rate")


class KeystoneRules(Protocol):
    async def intercept(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> Blocked | None:
        """Why this pod, whose keystone has exited, is not to be evicted now."""

    async def evicted(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> None: ...


def _poll(since: datetime, now: datetime, pods: int = 0) -> datetime:
    """Back off the longer a wait has lasted, and the more pods each look has to list."""
    return now + min(max((now - since) / 5, _SHORTEST_POLL), _LONGEST_POLL) + timedelta(seconds=pods / 200)


class PodEvicter:
    def __init__(
        self,
        client: Client,
        lease: Lease,
        reporter: Reporter,
        keystones: KeystoneRules,
        paused: Callable[[datetime], Blocked | None],
        has_deferred_session: Callable[[Metadata], Awaitable[bool]],
        wake: Callable[[Any], None],
    ) -> None:
        self._client, self._lease, self._reporter = client, lease, reporter
        self._keystones, self._paused, self._has_deferred_session = keystones, paused, has_deferred_session
        self._workloads, self._siblings = Workloads(client), SiblingLister(client)
        self._turns, self._evictions, self._surges = Lines(wake), Pace(wake), Pace(wake)

    def forget(self, key: object) -> None:
        self._give_way(key, None)
        self._reporter.count(key, None)

    def give_up(self, context: ReconcileContext, words: str) -> None:
        """For a pod that can't be written to, and so can't say what blocks it."""
        blocked = Blocked("refused", words)
        self._give_way(context.key, None)
        self._reporter.count(context.key, (context.due, blocked) if context.due else None)
        self._reporter.blocked(context.pod.metadata, blocked)

    async def attend(self, context: ReconcileContext) -> datetime | None:
        """Store the pod's marks, evict it if it is time, and say when to look again."""
        earlier = Blocked(context.marks.state.blocked_by, context.marks.blocked)
        context.due = due = due_of(context.pod.metadata, context.marks, context.policy)
        context.marks = replace(context.marks, evict_at=due.at if due else None)
        blocked = None
        try:
            blocked = await self._advance(context, due)
        except Refused as refusal:
            blocked = self._note_refusal(context, refusal.blocked)
        except ApiError as error:
            if error.status != 403:
                raise
            blocked = Blocked("rights", f"podshed lacks a right: {error}", context.now + _LONGEST_POLL)
        finally:
            self._give_way(context.key, blocked)
        if blocked and blocked.cause == "turn" and context.marks.state.refused_since:
            # The refusal is the news, not the wait to retry. A dip in its count would restart the alert.
            blocked = replace(earlier, until=blocked.until)
        else:
            self._reporter.count(context.key, (due, blocked) if due and blocked else None)
        await context.store(_with_blocked(context.marks, blocked))
        if blocked and blocked.words != earlier.words:
            self._reporter.blocked(context.pod.metadata, blocked)
        coming = due.at if due and due.at > context.now else None
        return min(filter(None, (coming, blocked.until if blocked else None)), default=None)

    def _give_way(self, key: object, blocked: Blocked | None) -> None:
        """A pod that waits for anything but its turn delays no other."""
        cause = blocked.cause if blocked else ""
        if cause not in _KEEP_THEIR_PLACE:
            self._turns.leave(key)
        if cause != "rate":
            self._evictions.leave(key)
            self._surges.leave(key)

    async def _advance(self, context: ReconcileContext, due: Due | None) -> Blocked | None:
        pod, state, now = context.pod, context.marks.state, context.now
        if due or state.surge:
            context.workload = await self._workloads.of(pod, state, fresh=state.surge is not None)
        blocked = self._what_stops(context, due) if due else None
        if due is None or blocked or now < due.at:
            context.marks = context.marks.with_state(refused_since=None)
            await self._undo_surge(context, blocked.words if blocked else "it is no longer due")
            return blocked
        if due.source == "keystone":
            return await self._shed_keystone(context, due)
        return await (
            self._finish_surge(context, due, state.surge) if state.surge else self._take_turn(context, due)
        )

    def _what_stops(self, context: ReconcileContext, due: Due) -> Blocked | None:
        facts = (context.pod, context.marks, due, context.workload, context.now)
        kept = why_kept(*facts)
        if (held := kept or is_held(*facts)) and held.until:
            context.marks = replace(context.marks, evict_at=max(due.at, held.until))
        if kept:
            return kept
        return (held or self._paused(context.now) or is_dry_run(due)) if due.at <= context.now else None

    async def _shed_keystone(self, context: ReconcileContext, due: Due) -> Blocked | None:
        facts = (context.pod, context.marks, context.workload.top, context.now)
        await context.store(context.marks)  # the exit is on record before anything is done about it
        if blocked := await self._keystones.intercept(*facts):
            return blocked
        blocked = await self._evict(context, due, forced=await self._must_force(context, due))
        if blocked is None:
            await self._keystones.evicted(*facts)
        return blocked

    async def _take_turn(self, context: ReconcileContext, due: Due) -> Blocked | None:
        pod, top = context.pod, context.workload.top
        name = f"{top.kind} {top.name}" if top else ""
        # A pod that isn't ready serves nobody, so it has a line of its own and waits for no replacement.
        since = self._turns.first_since(
            (top.uid if top else pod.metadata.uid, pod.ready), context.key, context.now
        )
        if since is None:
            return Blocked("turn", f"the pods of {name} are replaced one at a time, and another is first")
        for pace in (self._evictions, self._surges):
            if context.key in pace and (waiting := self._wait_for(pace, context)):
                return waiting
        if pod.ready and context.workload.sort not in ("bare", "job"):
            context.workload = await self._workloads.of(pod, context.marks.state, fresh=True)
            if kept := why_kept(pod, context.marks, due, context.workload, context.now):
                return kept
            workload, siblings = await self._siblings.count(pod, context.workload)
            lost_nodes = await self._siblings.lost_nodes(workload, siblings)
            step = next_step(workload, siblings, context.now, lost_nodes)
            if step == "surge" and not await self._workloads.can_run_twice(pod):
                step = next_step(replace(workload, surge_patience=None), siblings, context.now)
            if step == "surge":
                return await self._start_surge(context, due)
            if step == "wait":
                words = f"waiting until the other pods of {name} are ready"
                return Blocked("workload", words, _poll(since, context.now, len(siblings.pods)))
        return await self._evict_at_pace(context, due)

    async def _start_surge(self, context: ReconcileContext, due: Due) -> Blocked | None:
        workload, failed = context.workload, context.marks.state.surge_failed
        assert workload.top
        assert workload.surge_patience
        if failed and context.now < (retry := failed + max(workload.surge_patience, _SHORTEST_SURGE_BREAK)):
            return _surge_failed(workload.surge_patience, retry)
        try:
            await evict(self._client, context.pod.metadata, due.reason, dry_run=True)
        except Refused as refusal:
            will_force = refusal.blocked.cause == "budget" and due.force_after is not None
            if not (refusal.wants_more_pods or will_force):
                raise
        self._evictions.leave(context.key)
        if waiting := self._wait_for(self._surges, context):
            return waiting
        self._surges.use(context.key, context.now)
        surge = surge_of(context.pod.metadata, workload.top, context.now)
        waiting = _surging(surge, context.now)
        context.marks = _with_blocked(context.marks.with_state(surge=surge, surge_failed=None), waiting)
        await context.store(context.marks)
        self._reporter.surging(context.pod.metadata, workload)
        return waiting

    async def _finish_surge(self, context: ReconcileContext, due: Due, surge: Surge) -> Blocked | None:
        workload, siblings = await self._siblings.count(context.pod, context.workload)
        patience = workload.surge_patience or _SHORTEST_SURGE_BREAK
        # A budget's refusal leaves both pods running: starting over would only churn them.
        if not context.pod.ready or replacement_serves(workload, siblings, context.now):
            return await self._evict_at_pace(context, due)
        if context.now < surge.started + patience + workload.min_ready or not workload.takes_back:
            return _surging(surge, context.now)
        failure = _surge_failed(patience, context.now + max(patience, _SHORTEST_SURGE_BREAK))
        context.marks = _with_blocked(context.marks.with_state(surge_failed=context.now), failure)
        await self._undo_surge(context, "its replacement did not become ready")
        return failure

    async def _undo_surge(self, context: ReconcileContext, why: str) -> None:
        """With no ReplicaSet to return to, the record stays, so that the pod is still evicted in the end."""
        if context.marks.state.surge and context.workload.takes_back:
            context.marks = context.marks.with_state(surge=None)
            await context.store(context.marks)
            self._reporter.surge_undone(context.pod.metadata, context.workload, why)

    def _wait_for(self, pace: Pace[Any], context: ReconcileContext) -> Blocked | None:
        now = datetime.now(UTC)
        slot = pace.slot(context.key, context.policy.evictions_per_minute, now)
        if slot == now:
            return None
        return Blocked("rate", "waiting for its turn under policy.evictionsPerMinute", slot)

    async def _evict_at_pace(self, context: ReconcileContext, due: Due) -> Blocked | None:
        forced = await self._must_force(context, due)
        self._surges.leave(context.key)
        if waiting := self._wait_for(self._evictions, context):
            return waiting
        self._evictions.use(context.key, datetime.now(UTC))
        return await self._evict(context, due, forced=forced)

    async def _must_force(self, context: ReconcileContext, due: Due) -> bool:
        """Raises Refused if the pod may not go. A dry run needs no claim, and uses up no budget."""
        try:
            await evict(self._client, context.pod.metadata, due.reason, dry_run=True)
        except Refused as refusal:
            refused_for = context.now - (context.marks.state.refused_since or context.now)
            if refusal.blocked.cause != "budget" or due.force_after is None or refused_for < due.force_after:
                raise
            return True
        return False

    async def _evict(self, context: ReconcileContext, due: Due, *, forced: bool) -> Blocked | None:
        # This write fails if a session has opened since the pod was read; after it, none can open.
        claimed_until = datetime.now(UTC) + _CLAIM
        await context.store(_with_blocked(context.marks, None).with_state(claimed_until=claimed_until))
        # A recorder that was refused notes its session elsewhere, and then looks for this claim.
        if due.source != "keystone" and await self._has_deferred_session(context.pod.metadata):
            return Blocked("session", "a session has yet to be recorded", context.now + _SHORTEST_POLL)
        if paused := self._paused(datetime.now(UTC)):
            return paused
        self._lease.check()
        if datetime.now(UTC) > claimed_until - _CLAIM / 2:
            raise KubeError("claiming the pod took so long that the claim might lapse before the eviction")
        metadata = context.pod.metadata
        if await (force(self._client, metadata) if forced else evict(self._client, metadata, due.reason)):
            self._reporter.evicted(metadata, context.workload, due, forced=forced)
        context.store = _store_nothing
        return None

    def _note_refusal(self, context: ReconcileContext, blocked: Blocked) -> Blocked:
        since = context.marks.state.refused_since or context.now
        context.marks = context.marks.with_state(refused_since=since, claimed_until=None)
        retry = _poll(since, context.now)
        if context.due and context.due.force_after is not None and blocked.cause == "budget":
            limit = since + context.due.force_after
            words = f"{blocked.words}; the pod will be deleted at {format_time(limit)}"
            return Blocked(blocked.cause, words, min(retry, limit))
        return replace(blocked, until=retry)


def _with_blocked(marks: Marks, blocked: Blocked | None) -> Marks:
    return marks.with_blocked(blocked.cause, blocked.words) if blocked else marks.with_blocked("", "")


async def _store_nothing(_: Marks) -> None:
    """The pod is on its way out."""


def _surging(surge: Surge, now: datetime) -> Blocked:
    words = f"waiting for its replacement to be ready, as it is the only ready pod of {surge.deployment.name}"
    return Blocked("surge", words, min(_poll(surge.started, now), now + timedelta(seconds=3)))


def _surge_failed(patience: timedelta, retry: datetime) -> Blocked:
    words = f"a replacement was not ready within {format_duration(patience)}, so this pod stays for now"
    return Blocked("replacement", f"{words}; the next try is at {format_time(retry)}", retry)
