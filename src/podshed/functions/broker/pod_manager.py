"""The life of each function pod: wait for a place, be created, start, be released, be deleted.

A pod holds its place until it has been deleted. Waiting for a place is the queue.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import datetime, timedelta

from podshed.errors import PodshedError
from podshed.functions.broker import podspec
from podshed.functions.broker.podspec import Shape
from podshed.functions.broker.settings import WITHOUT_A_CLUSTER, Settings
from podshed.inputs.clock import SYSTEM_CLOCK, Clock
from podshed.kube.client import ApiError, Client, KubeError, Unreachable
from podshed.kube.objects import Json, Pod
from podshed.kube.resources import PODS, SECRETS, Resource
from podshed.kube.watch import Changed, Interrupted, Listed, watch
from podshed.marks.keys import CREATED_BY, FUNCTION_LABEL
from podshed.service.tasks import start_among

NETWORK_POLICIES = Resource("networking.k8s.io/v1", "networkpolicies", "NetworkPolicy")
_RETRY_SECONDS = 0.3
_POLICY_SECONDS = 60
_PASSING = ("exceeded quota", "status unknown for quota", "error looking up service account")


class FunctionPod:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.name = podspec.pod_name(shape, secrets.token_hex(5))
        self.created_at: float | None = None
        self.initialized_at: float | None = None
        self.is_running = False
        self.is_seen = False
        self.was_throttled = False
        self.obstacle: str | None = None
        self.failure: str | None = None
        self.initialized = asyncio.Event()
        """Set once only the function's container is left to start, or never will."""
        self.settled = asyncio.Event()
        """Set once it runs, or never will."""
        self.failed = asyncio.Event()
        self.released = asyncio.Event()

    def fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        for event in (self.initialized, self.settled, self.failed):
            event.set()


class PodManager:
    def __init__(
        self, client: Client, settings: Callable[[], Settings], broker: str, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.client, self._clock = client, clock
        self.namespace = settings().namespace or client.config.namespace
        self.pods: dict[str, FunctionPod] = {}
        self.on_change: Callable[[], None] = lambda: None
        self.is_watching = False
        self.creator = podspec.Creator(broker, secrets.token_hex(8), user="")
        self._settings = settings
        self._places = asyncio.Semaphore(settings().max_pods)
        self._tasks: set[asyncio.Task[None]] = set()
        self._checking = asyncio.Lock()
        self._policy_good_until = 0.0
        self._strangers: dict[str, Pod] = {}

    def launch(self, shape: Shape) -> FunctionPod:
        pod = FunctionPod(shape)
        self.pods[pod.name] = pod
        start_among(self._tasks, self._live(pod))
        return pod

    async def close(self) -> None:
        for pod in self.pods.values():
            pod.released.set()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=5)

    async def _live(self, pod: FunctionPod) -> None:
        try:
            async with self._places:
                try:
                    await self._create(pod)
                    await pod.released.wait()
                except PodshedError as error:
                    pod.fail(self.explain(error))
                finally:
                    if pod.created_at is not None:
                        await self._delete(pod.name)
        finally:
            del self.pods[pod.name]
            self.on_change()

    async def _create(self, pod: FunctionPod) -> None:
        while not pod.released.is_set():
            await self._check_the_ground(pod.shape)
            body = podspec.function_pod(pod.name, pod.shape, self._settings(), self.creator)
            pod.created_at = self._clock.monotonic()  # even if the answer is lost, the pod may exist
            try:
                created = await self.client.create(PODS, self.namespace, body, into=Pod)
            except ApiError as error:
                pod.created_at = None
                # Flow control's 429 is plain text, with no reason.
                may_pass = error.status == 429 or error.reason == "Conflict"
                if not (may_pass or any(words in str(error) for words in _PASSING)):
                    raise
                pod.obstacle = f"its pod can't be created: {error}"
                await asyncio.sleep(max(_RETRY_SECONDS, error.retry_after or 0))
                continue
            if not pod.is_seen:
                pod.obstacle = None
            if pod.shape.lent:
                secret = podspec.lent_secret(created, pod.shape.image.registry, pod.shape.lent)
                await self.client.create(SECRETS, self.namespace, secret, into=Json)
            return

    async def _check_the_ground(self, shape: Shape) -> None:
        async with self._checking:
            if not self.creator.user:
                self.creator = self.creator._replace(user=await self.client.username())
            if not shape.network and self._clock.monotonic() > self._policy_good_until:
                await self._ensure_no_network()
                self._policy_good_until = self._clock.monotonic() + _POLICY_SECONDS

    async def _ensure_no_network(self) -> None:
        name, spec = podspec.NO_NETWORK, podspec.NO_NETWORK_SPEC
        found = await self.client.find(NETWORK_POLICIES, self.namespace, name, into=Json)
        if found is None:
            try:
                body = {"metadata": {"name": name}, "spec": spec}
                await self.client.create(NETWORK_POLICIES, self.namespace, body, into=Json)
            except ApiError as error:
                if error.status != 409:
                    raise
        elif found["spec"] != spec:
            raise PodshedError(
                f"the NetworkPolicy {name} in {self.namespace} was changed, so --network none wouldn't hold. "
                "Restore it or delete it"
            )

    def explain(self, error: PodshedError) -> str:
        if isinstance(error, ApiError) and error.status == 403 and " cannot " in str(error):
            return f"{error}.\nBind the chart's Role podshed-functions, or choose another --namespace"
        if isinstance(error, ApiError) and error.details.get("kind") == "namespaces" and error.status == 404:
            return f"there is no namespace {self.namespace}. Create it, or choose another with --namespace"
        if isinstance(error, Unreachable) and not self._settings().lasting:
            return f"{error}.\n{WITHOUT_A_CLUSTER}"
        return str(error)

    async def _delete(self, name: str) -> None:
        # If this fails, the pod stops by itself and a later sweep removes it.
        with suppress(PodshedError):
            await self.client.delete(PODS, self.namespace, name, gracePeriodSeconds=0)

    async def watch(self) -> None:
        """One watch serves all of this broker's pods, and shows what dead brokers left behind."""
        events = watch(self.client, PODS, self.namespace, into=Pod, labels=FUNCTION_LABEL)
        async with aclosing(events):
            async for event in events:
                self.is_watching = not isinstance(event, Interrupted)
                if isinstance(event, Interrupted):
                    self._interrupted(event.error)
                elif isinstance(event, Listed):
                    self._strangers.clear()
                    listed = {found.metadata.name for found in event.objects}
                    for name in [
                        name for name, pod in self.pods.items() if pod.is_seen and name not in listed
                    ]:
                        self.pods[name].fail("its pod was deleted")
                    for found in event.objects:
                        self._observe(found, is_gone=False)
                else:
                    self._observe(event.object, is_gone=not isinstance(event, Changed))
                self.on_change()

    def _interrupted(self, error: KubeError) -> None:
        if isinstance(error, ApiError) and error.status in (401, 403):
            for pod in self.pods.values():
                if not pod.is_running:
                    pod.fail(self.explain(error))

    def _observe(self, found: Pod, *, is_gone: bool) -> None:
        name = found.metadata.name
        if pod := self.pods.get(name):
            pod.is_seen, pod.obstacle = True, podspec.obstacle(found)
            pod.was_throttled |= podspec.is_throttled(found)
            reason = podspec.failure(found, self._settings().memory, was_throttled=pod.was_throttled)
            reason = reason or podspec.claim_failure(found, pod.shape)
            if reason or is_gone:
                pod.fail(reason or "its pod was deleted")
            elif podspec.is_running(found):
                pod.is_running = True
                pod.initialized.set()
                pod.settled.set()
            elif podspec.is_initialized(found):
                pod.initialized_at = pod.initialized_at or self._clock.monotonic()
                pod.initialized.set()
        elif is_gone:
            self._strangers.pop(name, None)
        else:
            self._strangers[name] = found

    def sweep(self) -> None:
        now = self._clock.now()
        for name, found in list(self._strangers.items()):
            if is_abandoned(found, self.creator.broker, now):
                del self._strangers[name]
                start_among(self._tasks, self._delete(name))


def is_abandoned(pod: Pod, broker: str, now: datetime) -> bool:
    """Asked of function pods that this broker isn't using."""
    if pod.metadata.deletion_timestamp or CREATED_BY not in pod.metadata.annotations:
        return False
    if pod.finished or pod.metadata.labels.get(FUNCTION_LABEL) == broker:
        return True
    # A deadline counts from when a node took the pod, so an unscheduled one would wait for ever.
    born, seconds = pod.metadata.creation_timestamp, pod.spec.active_deadline_seconds
    return bool(born and seconds and not pod.spec.node_name and now > born + timedelta(seconds=seconds))
