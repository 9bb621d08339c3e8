"""One pod per ResourceAction. The controller never reads a manifest, and never touches what one names.

It holds one watch on actions, and one on executor pods in each namespace that has work. A namespace is
reconciled as a whole, so that its bound on running actions needs no lock.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec
import structlog
from prometheus_client import Counter, Gauge

from podshed.actions.controller.status import (
    GRACE,
    expires_at,
    failed,
    give_up_at,
    status_with_pod,
    status_without_pod,
)
from podshed.actions.podspec import ACTION_LABEL, executor_pod, pod_name
from podshed.actions.spec import RESOURCE_ACTIONS, ActionOutline, PodSettings, Status
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, Client, KubeError
from podshed.kube.informer import Informer
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import Object, Pod
from podshed.kube.resources import PODS
from podshed.kube.workqueue import WorkQueue
from podshed.service.tasks import is_set_within, together

_SHORTEST_RETRY = timedelta(seconds=2)
_LONGEST_RETRY = timedelta(seconds=20)
# A node that rejects every pod at once must not set the pace.
_SHORTEST_POD_LIFE = timedelta(seconds=5)
_BATCH_SECONDS = 0.1

_FINISHED = Counter("podshed_actions_finished_total", "ResourceActions that finished.", ["phase"])
_UNFINISHED = Gauge("podshed_actions_unfinished", "ResourceActions that are pending or running.", ["phase"])

log = structlog.get_logger()


@dataclass(frozen=True)
class Settings:
    image: str
    pull_policy: str
    pod: PodSettings
    max_running: int


@dataclass
class _Namespace:
    actions: dict[str, ActionOutline] = field(default_factory=dict)
    refused_until: dict[str, datetime] = field(default_factory=dict)
    pod_watch: asyncio.Task[None] | None = None


class Controller:
    """Make a new one for each term of the Lease."""

    def __init__(self, client: Client, lease: Lease, settings: Settings, clock: Clock = SYSTEM_CLOCK) -> None:
        self._client, self._lease, self._settings, self._now = client, lease, settings, clock.now
        self._queue = WorkQueue(self._reconcile)
        self._actions = Informer(client, RESOURCE_ACTIONS, None, into=ActionOutline, on_change=self._note)
        self._namespaces: defaultdict[str, _Namespace] = defaultdict(_Namespace)
        self._pod_watches = asyncio.TaskGroup()

    async def run(self) -> None:
        _UNFINISHED.labels("Pending").set_function(lambda: self._count(None, "Pending"))
        _UNFINISHED.labels("Running").set_function(lambda: self._count("Running"))
        try:
            async with self._pod_watches:
                await together(self._actions.run(), self._queue.run())
        finally:
            _UNFINISHED.clear()

    def _count(self, *phases: str | None) -> int:
        return sum(action.status.phase in phases for action in self._actions.objects.values())

    def _note(self, action: ActionOutline) -> None:
        uid, space = action.metadata.uid, self._namespaces[action.metadata.namespace]
        if uid in self._actions.objects:
            space.actions[uid] = action
        else:
            space.actions.pop(uid, None)
            space.refused_until.pop(uid, None)
        self._queue.add(action.metadata.namespace)

    async def _reconcile(self, namespace: str) -> float | None:
        await asyncio.sleep(_BATCH_SECONDS)  # changes come in bursts
        space = self._namespaces[namespace]
        pods = await self._list_pods(namespace)
        # Listed after the pods: a pod that none of these owns has lost its action.
        actions = sorted(space.actions.values(), key=_arrival)
        live = {action.metadata.uid for action in actions if _is_live(action)}
        self._watch_pods(namespace, wanted=pods is not None and bool(live))

        wake: list[datetime | None] = []
        for pod in [pod for uid, pod in (pods or {}).items() if uid not in live]:
            await self._delete_pod(pod)
        for action in actions:
            try:
                wake.append(await self._advance(action, pods))
            except KubeError as error:
                # One action's trouble must not hold up its neighbours.
                log.warning("will try again", **_named(action), error=str(error))
                wake.append(_retry_at(action, self._now()))
        if not space.actions and space.pod_watch is None:
            del self._namespaces[namespace]
        times = [time for time in wake if time]
        return max((min(times) - self._now()).total_seconds(), 0) if times else None

    async def _list_pods(self, namespace: str) -> dict[str, Pod] | None:
        """By action, or None where the namespace hasn't opted in. A cache could miss a pod just created."""
        try:
            pods = await self._client.list(PODS, namespace, into=Pod, labels=ACTION_LABEL)
        except ApiError as error:
            if error.status == 403:
                return None
            raise
        owners = ((pod.metadata.labels[ACTION_LABEL], pod) for pod in pods)
        return {uid: pod for uid, pod in owners if pod.metadata.name == pod_name(uid)}

    def _watch_pods(self, namespace: str, *, wanted: bool) -> None:
        space = self._namespaces[namespace]
        if wanted and space.pod_watch is None:
            informer = Informer(
                self._client,
                PODS,
                namespace,
                into=Object,
                labels=ACTION_LABEL,
                on_change=lambda _: self._queue.add(namespace),
            )
            space.pod_watch = self._pod_watches.create_task(self._follow_pods(namespace, informer))
        elif not wanted and space.pod_watch is not None:
            space.pod_watch.cancel()
            space.pod_watch = None

    async def _follow_pods(self, namespace: str, informer: Informer[Object]) -> None:
        async def look_again() -> None:
            # A pod may have gone before the watch began, and a namespace that opts out sends no event.
            await is_set_within(informer.synced, _LONGEST_RETRY.total_seconds())
            while True:
                self._queue.add(namespace)
                await asyncio.sleep(GRACE.total_seconds())

        await together(informer.run(), look_again())

    async def _advance(self, action: ActionOutline, pods: dict[str, Pod] | None) -> datetime | None:
        """Returns when to look at this action again, unless something changes before."""
        if action.metadata.deletion_timestamp:
            return None
        if action.status.finished:
            return await self._expire(action, opted_in=pods is not None)
        if pods is None:
            advice = "bind the ClusterRole podshed-actions-namespace to the controller's account there"
            message = f"namespace {action.metadata.namespace} has not opted in: {advice}"
            await self._write(action, status_without_pod(action, "NotOptedIn", message, self._now()))
            return _retry_at(action, self._now())
        if pod := pods.get(action.metadata.uid):
            return await self._observe(action, pod)
        if len(pods) >= self._settings.max_running:
            message = f"waiting for its turn: a namespace runs {self._settings.max_running} actions at a time"
            await self._write(action, status_without_pod(action, "Queued", message, self._now()))
            return give_up_at(action, None)
        return await self._start(action, pods)

    async def _observe(self, action: ActionOutline, pod: Pod) -> datetime | None:
        status = status_with_pod(action, pod, self._now())
        # The pod holds the only copy of what the executor reported, so it goes only once that is stored.
        if not await self._write(action, status) or status.finished:
            return None
        if not pod.finished:
            return give_up_at(action, pod)
        replace_at = (pod.metadata.creation_timestamp or self._now()) + _SHORTEST_POD_LIFE
        if self._now() < replace_at:
            return replace_at
        await self._delete_pod(pod)
        return None

    async def _start(self, action: ActionOutline, pods: dict[str, Pod]) -> datetime | None:
        metadata, settings = action.metadata, self._settings
        refused_until = self._namespaces[metadata.namespace].refused_until
        if (until := refused_until.get(metadata.uid)) and self._now() < until:
            return until
        body = executor_pod(action, settings.image, settings.pull_policy, settings.pod)
        self._lease.check()
        try:
            pod = pods[metadata.uid] = await self._client.create(PODS, metadata.namespace, body, into=Pod)
        except ApiError as error:
            await self._write(action, _status_after_refusal(action, error, self._now()))
            refused_until[metadata.uid] = _retry_at(action, self._now())
            return refused_until[metadata.uid]
        log.info("started an executor", **_named(action), account=action.spec.service_account_name)
        return await self._observe(action, pod)

    async def _expire(self, action: ActionOutline, *, opted_in: bool) -> datetime | None:
        due, metadata = expires_at(action), action.metadata
        if due is None or self._now() < due:
            return due
        if not opted_in:
            return self._now() + _LONGEST_RETRY
        self._lease.check()
        if await self._client.delete(
            RESOURCE_ACTIONS,
            metadata.namespace,
            metadata.name,
            uid=metadata.uid,
            propagationPolicy="Background",
        ):
            log.info("deleted an action after its time to live", **_named(action))
        return None

    async def _delete_pod(self, pod: Pod) -> None:
        if not pod.metadata.deletion_timestamp:
            self._lease.check()
            await self._client.delete(PODS, pod.metadata.namespace, pod.metadata.name, uid=pod.metadata.uid)

    async def _write(self, action: ActionOutline, status: Status) -> bool:
        """False if the action has changed or gone; its watch then brings the namespace up again."""
        if status == action.status:
            return True
        metadata = action.metadata
        body = {
            "metadata": {"resourceVersion": metadata.resource_version},
            "status": msgspec.to_builtins(status),
        }
        self._lease.check()
        try:
            await self._client.patch(
                RESOURCE_ACTIONS, metadata.namespace, metadata.name, body, into=Object, subresource="status"
            )
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        if status.finished:
            _FINISHED.labels(status.phase).inc()
            log.info("action finished", **_named(action), phase=status.phase)
        return True


def _status_after_refusal(action: ActionOutline, error: ApiError, now: datetime) -> Status:
    message = f"the executor's pod was refused: {error}"
    # An admission policy's refusal can be a 422 too, but names no field, and the policy may change.
    if error.status == 422 and any(cause.get("field") for cause in error.details.get("causes", ())):
        return failed(action, "InvalidPod", message, now)
    return status_without_pod(action, "PodRefused", message, now)


def _is_live(action: ActionOutline) -> bool:
    return not action.status.finished and not action.metadata.deletion_timestamp


def _arrival(action: ActionOutline) -> tuple[bool, float, str]:
    """An action that lost its pod goes before those that never had one."""
    created = action.metadata.creation_timestamp
    return action.status.started_at is None, created.timestamp() if created else 0, action.metadata.name


def _retry_at(action: ActionOutline, now: datetime) -> datetime:
    """Room and rights come with no event that the controller may watch, so ask again, ever less often."""
    age = now - (action.metadata.creation_timestamp or now)
    return now + min(max(age / 4, _SHORTEST_RETRY), _LONGEST_RETRY)


def _named(action: ActionOutline) -> dict[str, str]:
    return {"namespace": action.metadata.namespace, "action": action.metadata.name}
