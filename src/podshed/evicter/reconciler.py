"""One reconciler per pod: from the pod as it is now, attend to sessions, judge keystones, and evict."""

from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from podshed.errors import PodshedError
from podshed.evicter.deferred_sessions import DeferredSessions
from podshed.evicter.keystones import Keystones
from podshed.evicter.pod_cache import PodCache
from podshed.evicter.witnesses import Witnesses
from podshed.eviction.context import ReconcileContext
from podshed.eviction.pod_evicter import PodEvicter
from podshed.eviction.schedule import notice
from podshed.keystone import problems
from podshed.kube.client import ApiError, Client
from podshed.kube.denials import is_lasting, quote
from podshed.kube.events import Events, reference
from podshed.kube.leaderelection import Lease
from podshed.kube.objects import Pod, PodKey
from podshed.kube.resources import PODS
from podshed.marks import keys
from podshed.marks.pod import Marks, marks_patch, read_marks
from podshed.policy.informer import PolicyInformer
from podshed.sessions.ends.closer import SessionCloser
from podshed.sessions.reports import report_pod_gone, report_sessions

# The watch will bring the newer version before then, unless it is broken.
_AFTER_CONFLICT_SECONDS = 1.0

log = structlog.get_logger()


class _Unwritable(PodshedError):
    """An admission rule, or a missing right, refuses the pod's marks."""


@dataclass(frozen=True)
class Reconciler:
    client: Client
    lease: Lease
    events: Events
    policy: PolicyInformer
    pods: PodCache
    deferred: DeferredSessions
    sessions: SessionCloser
    witnesses: Witnesses
    keystones: Keystones
    pod_evicter: PodEvicter

    async def reconcile(self, key: PodKey) -> float | None:
        if key in self.deferred:  # its marks are incomplete, so nothing can be judged from them
            self.pod_evicter.forget(key)
            return await self.deferred.write(key)
        departure = self.pods.departure(key)
        pod = await self.pods.current(key)
        if pod is None:
            if last := self.pods.departure(key):
                report_pod_gone(last.metadata, read_marks(last.metadata))
            self._forget(key)
            return None
        try:
            again = await self._reconcile_pod(key, pod)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return _AFTER_CONFLICT_SECONDS
        # A pod that left its watch during this pass needs another: it may be in a surge, with no owner.
        if departure and departure is self.pods.departure(key):
            self._forget(key)
            return None
        return max((again - datetime.now(UTC)).total_seconds(), 0) if again else None

    def _forget(self, key: PodKey) -> None:
        self.sessions.forget(key)
        self.witnesses.forget(key)
        self.pod_evicter.forget(key)
        self.pods.forget(key)

    async def _reconcile_pod(self, key: PodKey, pod: Pod) -> datetime | None:
        now, policy, latest = datetime.now(UTC), self.policy.current, pod

        async def store(wanted: Marks) -> None:
            nonlocal latest
            before = latest.metadata
            if patch := marks_patch(before, wanted):
                self.lease.check()
                try:
                    latest = await self.client.patch(PODS, key.namespace, key.name, patch, into=Pod)
                except ApiError as error:
                    if is_lasting(error):
                        raise _Unwritable(quote(error)) from error
                    raise
                self.pods.wrote(latest)
                report_sessions(self.events, before, read_marks(before), wanted)

        stored = read_marks(pod.metadata)
        marks, next_look = self.sessions.close(key, pod, stored, policy, now)
        if pod.metadata.deletion_timestamp:
            self.pod_evicter.forget(key)
            await store(marks)
            return next_look
        marks = notice(pod.metadata, self.keystones.observe(pod, marks, now), now)
        witnessed = await self.witnesses.attend(key, pod, marks, policy, self.sessions.settled_at(key))
        if witnessed.pod:  # which may have newer marks too
            self.pods.wrote(witnessed.pod)
            return now
        self._warn(pod, stored, marks)
        context = ReconcileContext(key, pod, marks.with_state(witness_error=witnessed.error), policy, store)
        try:
            next_step = await self.pod_evicter.attend(context)
        except _Unwritable as why:
            self.pod_evicter.give_up(context, str(why))
            raise
        times = (
            next_look,
            witnessed.again,
            next_step,
            marks.state.claimed_until,
            problems.next_look(pod, now),
        )
        return min(filter(None, times), default=None)

    def _warn(self, pod: Pod, stored: Marks, marks: Marks) -> None:
        namespace, about = pod.metadata.namespace, reference(PODS, pod.metadata)
        if (error := marks.state.kubelet_error) and error != stored.state.kubelet_error:
            log.warning("kubelet unreadable", node=pod.spec.node_name, error=error)
            message = f"{error}. Sessions count as open until it can be read, or until policy.maxSession."
            self.events.emit(namespace, about, "KubeletUnreadable", message, warning=True)
        if marks.taint not in (None, *keys.TAINTS) and stored.state.origin is None:
            message = f"{keys.TAINT_LABEL} is {marks.taint!r}, which is no taint, so this pod is only marked"
            self.events.emit(namespace, about, "UnknownTaint", message, warning=True)
