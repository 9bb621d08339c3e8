"""The real closer and PodEvicter, woken as a leader's are: by a change to a watched pod, or on time."""

from contextlib import suppress
from datetime import timedelta

import msgspec

from podshed.eviction.blockers import is_paused
from podshed.eviction.context import ReconcileContext
from podshed.eviction.pod_evicter import PodEvicter
from podshed.eviction.schedule import notice
from podshed.kube.client import KubeError
from podshed.kube.resources import PODS
from podshed.marks.keys import LABELS
from podshed.marks.pod import marks_patch, read_marks
from podshed.sessions.ends.closer import SessionCloser
from podshed.sessions.witness.container import Details, WitnessSettings, witness_container
from podshed.sessions.witness.plan import needs
from tests.unit.eviction.model.api import Api
from tests.unit.eviction.model.cluster import CONTAINERS

_PASSES_AT_ONCE = 100
_SETTINGS = WitnessSettings("busybox", "", notice=False)
_DETAILS = msgspec.convert(
    {"metadata": {}, "spec": {"containers": [{"name": name} for name in CONTAINERS]}}, Details
)


class Died(BaseException):
    """Nothing may clean up after it."""


class _Silent:
    """The Lease and the reporter."""

    def __getattr__(self, _):
        return lambda *_, **__: None


def is_watched(pod):
    return not pod.labels.keys().isdisjoint(LABELS)


class Leader:
    def __init__(self, world):
        self._world, self._cluster, self._clock = world, world.cluster, world.clock
        self._api, self._wakes, self._watched = Api(world.cluster, world), {}, set()
        self._streak = self._clock.now(), 0
        silent, self._closer = _Silent(), SessionCloser(world.node, timedelta(seconds=35))
        self._evicter = PodEvicter(
            self._api,
            silent,
            silent,
            None,
            self._paused,
            self._deferred,
            self._record,
            self._wake,
            self._clock,
        )
        self.wake_all()

    def _paused(self, now):
        return is_paused(self._world.pause, now)

    async def _deferred(self):
        self._world.before_request()
        return frozenset(pod.name for pod in self._world.people.unrecorded)

    async def _record(self, name, *_):
        self._world.before_request()
        self._world.invariants.recording(self._cluster.pods.get(name))

    def wake_all(self):
        for pod in list(self._cluster.pods.values()):
            self.changed(pod)

    def changed(self, pod):
        if is_watched(pod) or pod.name in self._watched:
            self._wake(pod.name)
        (self._watched.add if is_watched(pod) else self._watched.discard)(pod.name)

    def _wake(self, name, time=None):
        time = max(time or self._clock.now(), self._clock.now())
        if name not in self._wakes or time < self._wakes[name]:
            self._wakes[name] = time
            self._clock.at(time, lambda: self._run(name, time))

    def _run(self, name, time):
        if self._world.leader is not self or self._wakes.get(name) != time:
            return
        del self._wakes[name]
        self._streak = time, self._streak[1] + 1 if self._streak[0] == time else 0
        assert self._streak[1] < _PASSES_AT_ONCE, f"the evicter spins on {name}"
        try:
            with suppress(StopIteration):
                self._reconcile(name).send(None)  # the model never waits, so this runs it to its end
        except KubeError:
            self._clock.after(1, lambda: self._wake(name))
        except Died:
            self._world.leader_dies()
        self._world.after_pass()

    async def _reconcile(self, name):
        replica, now = self._cluster.pods.get(name), self._clock.now()
        if replica is None or replica.going:
            self._evicter.forget(name)
            return
        self._world.people.record(replica)
        pod = latest = replica.view(now)

        async def store(wanted):
            nonlocal latest
            if patch := marks_patch(latest.metadata, wanted):
                latest = await self._api.patch(PODS, "shop", name, patch, into=None)

        marks, look, policy, node = read_marks(pod.metadata), None, self._world.policy, self._world.node
        if node:
            marks, look = self._closer.close(name, pod, marks, policy, now)
            for need in needs(pod, marks, policy, self._closer.settled_at(name), now):
                self._world.before_request()
                node.add(
                    replica, witness_container(_SETTINGS, pod, _DETAILS, need, ("stay", timedelta()), now)
                )
                self._world.after_write()
                return
        marks = notice(pod.metadata, marks, now)
        again = await self._evicter.attend(ReconcileContext(name, pod, marks, policy, store))
        for time in filter(None, (look, again, marks.state.claimed_until)):
            self._wake(name, time)
