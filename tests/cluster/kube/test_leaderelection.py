import asyncio

import pytest

from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.leaderelection import Lease, NotLeader


class Candidate:
    def __init__(self, client, namespace):
        self.lease = Lease(client, namespace, "test")
        self.began, self.stopped = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self.lease.lead(self.work))

    async def work(self):
        self.began.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.stopped.set()

    async def shut_down(self):
        self.task.cancel()
        await asyncio.wait([self.task])


async def test_a_clean_shutdown_frees_the_lease_for_the_standby(cluster):
    async with Client(load_config()) as client:
        first = Candidate(client, cluster.namespace)
        await first.began.wait()
        second = Candidate(client, cluster.namespace)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(second.began.wait(), 2)
        with pytest.raises(NotLeader):
            second.lease.check()

        await first.shut_down()
        assert first.stopped.is_set()
        assert cluster.get("lease", "test")["spec"].get("holderIdentity") != first.lease.identity
        await second.began.wait()
        await second.shut_down()


async def test_a_leader_whose_lease_is_taken_stops_working(cluster):
    async with Client(load_config()) as client:
        leader = Candidate(client, cluster.namespace)
        await leader.began.wait()
        await Lease(client, cluster.namespace, "test").seize()
        await leader.stopped.wait()
        with pytest.raises(NotLeader):
            leader.lease.check()
        reinstalled = Candidate(client, cluster.namespace)
        await asyncio.wait_for(reinstalled.began.wait(), 45)  # the others have to wait for 60 s
        await leader.shut_down()
        await reinstalled.shut_down()
