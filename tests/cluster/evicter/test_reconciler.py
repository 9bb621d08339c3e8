"""The reconciler in this process, on real watches, so that a pod can be changed in the middle of a pass."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

from podshed.evicter.pod_cache import PodCache
from podshed.evicter.reconciler import Reconciler
from podshed.evicter.witnesses import Witnesses
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.events import Events
from podshed.kube.objects import PodKey
from podshed.policy.rules import Policy
from podshed.sessions.ends.closer import SessionCloser
from tests.cluster.eviction.steps import name, pending, taint
from tests.cluster.harness import build
from tests.cluster.harness.waiting import PATIENCE


async def test_a_pod_that_loses_its_last_label_during_a_pass_gets_one_more(cluster):
    [pod] = pending(cluster, build.deployment("web", build.unscheduled()))
    taint(cluster, pod, value="mark")
    changes, taints_seen = asyncio.Queue(), []

    async def attend(visit):
        taints_seen.append(visit.marks.taint)
        if visit.marks.taint:
            cluster.kubectl("label", "pod", name(pod), "podshed.dev/taint-")
            while pods.all():
                await changes.get()

    async with asyncio.timeout(PATIENCE), Client(load_config()) as client:
        pods = PodCache(client, [cluster.namespace], changes.put_nowait)
        reconciler = Reconciler(
            client,
            lease=None,
            events=Events(client, "test"),
            policy=SimpleNamespace(current=Policy()),
            pods=pods,
            deferred=set(),
            sessions=SessionCloser(None, timedelta()),
            witnesses=Witnesses(client, None, None, None),
            keystones=SimpleNamespace(observe=lambda _pod, marks, _now: marks),
            pod_evicter=SimpleNamespace(attend=attend, forget=lambda _key: None),
        )
        watching = asyncio.create_task(pods.run())
        try:
            key = PodKey.of(await changes.get())
            for _ in range(3):
                await reconciler.reconcile(key)
        finally:
            watching.cancel()
    assert taints_seen == ["mark", None]
