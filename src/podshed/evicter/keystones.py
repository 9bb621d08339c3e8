"""Where keystones meet the evicter: recording exits, failing Jobs' pods, and keeping the brake's memory."""

from collections.abc import Callable, Mapping
from datetime import datetime

import msgspec
import structlog
from cachetools import LRUCache
from prometheus_client import Counter

from podshed.errors import PodshedError
from podshed.eviction.causes import Blocked, Cause
from podshed.installation import STATE_CONFIG_MAP
from podshed.keystone import brake
from podshed.keystone.exits import belongs_to_job, describe, with_exit
from podshed.keystone.problems import HELD_UP, MISSED, problems
from podshed.kube.client import Client, KubeError
from podshed.kube.configmaps import apply_key
from podshed.kube.events import Events, reference
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import Owner, Pod
from podshed.kube.pod_log import log_about
from podshed.kube.resources import PODS
from podshed.marks.pod import Marks
from podshed.marks.records import KeystoneExit

_DEADLINE_SECONDS = 1  # counted from the pod's start, so it has passed
_REMEMBERED_REPORTS = 10_000

_EXITS = Counter("podshed_keystone_exits", "Exits of keystones that tainted their pods.")
_BRAKED = Counter(
    "podshed_keystone_braked", "Pods held back because their workload's keystone keeps exiting."
)
_FAILED = Counter("podshed_keystone_failed_job_pods", "Pods of Jobs that were failed for a keystone's exit.")
_MISSED = Counter("podshed_finish_with_missed", "Pods that ask for finish-with and were created without it.")
_HELD_UP = Counter("podshed_finish_with_held_up", "Times that a converted container held up a worker.")
_COUNTERS = {MISSED: _MISSED, HELD_UP: _HELD_UP}

log = structlog.get_logger()


class Keystones:
    """Lives for one term as the leader. `state` gives the data of the state ConfigMap."""

    def __init__(
        self,
        client: Client,
        lease: Lease,
        events: Events,
        namespace: str,
        state: Callable[[], Mapping[str, str]],
    ) -> None:
        self._client, self._lease, self._events = client, lease, events
        self._memory = _BrakeMemory(client, lease, namespace, state)
        self._reported = LRUCache[int, None](_REMEMBERED_REPORTS)

    def observe(self, pod: Pod, marks: Marks, now: datetime) -> Marks:
        self._report_problems(pod, now)
        judged = with_exit(pod, marks)
        found = judged.state.keystone
        if found and not marks.state.keystone and self._is_news(pod, found):
            _EXITS.inc()
            log_about(pod.metadata, "keystone exited", container=found.container, exitCode=found.exit_code)
            self._warn(pod, "KeystoneExited", judged.reason, reference(PODS, pod.metadata))
        return judged

    async def intercept(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> Blocked | None:
        """Why this pod, whose keystone has exited, is not to be evicted now."""
        found = marks.state.keystone
        assert found
        if belongs_to_job(pod):
            await self._fail(pod, found)
            return Cause.FAILED_INSTEAD()
        until = brake.held_back_until(self._memory.streaks, pod, found, now)
        if until is None:
            return None
        if self._is_news(pod, "braked"):
            _BRAKED.inc()
            message = f"{describe(found)} soon after its pod was replaced, so replacements are slowed down"
            self._warn(pod, "KeystoneBackOff", message, owner, pod.metadata.controller)
        await self._memory.save()  # in case the last try failed
        return Cause.BRAKE(until)

    async def evicted(self, pod: Pod, marks: Marks, owner: Owner | None, now: datetime) -> None:
        assert marks.state.keystone
        self._memory.streaks = brake.after_eviction(self._memory.streaks, pod, marks.state.keystone, now)
        await self._memory.save()

    async def _fail(self, pod: Pod, found: KeystoneExit) -> None:
        """An eviction would lose the logs, might count as success, and is what a failure policy ignores."""
        if pod.finished or pod.spec.active_deadline_seconds == _DEADLINE_SECONDS:
            return
        self._lease.check()
        metadata = pod.metadata
        patch = {"metadata": {"uid": metadata.uid}, "spec": {"activeDeadlineSeconds": _DEADLINE_SECONDS}}
        await self._client.patch(PODS, metadata.namespace, metadata.name, patch, into=msgspec.Raw)
        if self._is_news(pod, "failed"):
            _FAILED.inc()
            log_about(pod.metadata, "pod failed", reason=describe(found))
            message = f"failed pod {metadata.name}: {describe(found)}"
            self._warn(pod, "KeystoneFailedPod", message, reference(PODS, metadata), metadata.controller)

    def _report_problems(self, pod: Pod, now: datetime) -> None:
        if pod.finished:
            return
        concerned = (reference(PODS, pod.metadata), pod.metadata.controller)
        for problem in problems(pod, now):
            if self._is_news(pod, problem):
                if problem.reason in _COUNTERS:
                    _COUNTERS[problem.reason].inc()
                self._warn(pod, problem.reason, problem.message, *concerned)

    def _is_news(self, pod: Pod, fact: object) -> bool:
        """Every pass finds the same facts again. Forgetting one costs no more than a repeated report."""
        key = hash((pod.metadata.uid, fact))
        is_new = key not in self._reported
        self._reported[key] = None
        return is_new

    def _warn(self, pod: Pod, reason: str, message: str, *concerned: Owner | None) -> None:
        for about in {about.uid: about for about in concerned if about}.values():
            self._events.emit(pod.metadata.namespace, about, reason, message, warning=True)


class _BrakeMemory:
    """Only the leader writes, so what is stored is read once, and the copy here is the newer from then on."""

    def __init__(
        self, client: Client, lease: Lease, namespace: str, state: Callable[[], Mapping[str, str]]
    ) -> None:
        self._client, self._lease, self._namespace, self._state = client, lease, namespace, state
        self._streaks: brake.Streaks | None = None
        self._stored: brake.Streaks = {}
        self._saving = False

    @property
    def streaks(self) -> brake.Streaks:
        if self._streaks is None:
            try:
                self._stored = brake.decode_streaks(self._state().get(brake.STATE_KEY, ""))
            except PodshedError as error:
                log.warning("can't read the brake's memory, so it starts afresh", error=str(error))
            self._streaks = self._stored
        return self._streaks

    @streaks.setter
    def streaks(self, streaks: brake.Streaks) -> None:
        self._streaks = streaks

    async def save(self) -> None:
        """A caller that finds a write under way leaves its change to that one, and is not held up."""
        if self._saving:
            return
        self._saving = True
        try:
            while (streaks := self.streaks) != self._stored:
                await self._write(streaks)
                self._stored = streaks
        except KubeError as error:
            log.warning("can't store the brake's memory", error=str(error))
        finally:
            self._saving = False

    async def _write(self, streaks: brake.Streaks) -> None:
        self._lease.check()
        text = brake.encode_streaks(streaks)
        await apply_key(self._client, self._namespace, STATE_CONFIG_MAP, brake.STATE_KEY, text)
