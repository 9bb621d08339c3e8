import asyncio
import math

import pytest

from podshed.errors import PodshedError
from podshed.kube.leaderelection import LEASE_SECONDS, Lease, NotLeader
from tests.unit.fake_client import CUT, refusal


class Candidate:
    def __init__(self, client, clock):
        self.lease, self.terms, self.is_working = Lease(client, "podshed", "test", clock), 0, False
        self.task = asyncio.create_task(self.lease.lead(self.work))

    async def work(self):
        self.terms, self.is_working = self.terms + 1, True
        try:
            await asyncio.Future()
        finally:
            self.is_working = False

    async def shut_down(self):
        self.task.cancel()
        await asyncio.wait([self.task])


@pytest.fixture
async def start(client, clock):
    started = []

    async def start():
        started.append(candidate := Candidate(client, clock))
        await clock.advance()
        return candidate

    yield start
    for candidate in started:
        await candidate.shut_down()


def held_by_another(client, renewed="2030-01-01T00:00:00Z"):
    spec = {"holderIdentity": "another", "renewTime": renewed, "leaseDurationSeconds": LEASE_SECONDS}
    client.put("leases", "test", spec=spec)


async def test_of_two_that_start_at_once_one_leads_for_as_long_as_it_lives(clock, start):
    candidates = await asyncio.gather(start(), start())
    await clock.advance(120)
    assert sorted((each.terms, each.is_working) for each in candidates) == [(0, False), (1, True)]


async def test_a_clean_shutdown_hands_over_within_a_poll(client, clock, start):
    first, second = await start(), await start()
    with pytest.raises(NotLeader):
        second.lease.check()
    await first.shut_down()
    assert (first.is_working, first.lease.held) == (False, False)
    await clock.until(lambda: second.is_working, within=1.1)
    assert client.stored("leases", "test")["spec"]["leaseTransitions"] == 1


async def test_a_standby_that_shuts_down_leaves_the_lease_alone(client, start):
    leader, standby = await start(), await start()
    await standby.shut_down()
    assert client.stored("leases", "test")["spec"]["holderIdentity"] == leader.lease.identity


@pytest.mark.parametrize("renewed", ["2001-01-01T00:00:00Z", "2099-01-01T00:00:00Z"])
async def test_a_dead_leader_is_succeeded_after_its_term_whatever_its_clock_said(
    client, clock, start, renewed
):
    held_by_another(client, renewed)
    candidate = await start()
    await clock.until(lambda: candidate.is_working)
    assert LEASE_SECONDS < clock.monotonic() < LEASE_SECONDS + 1.2


@pytest.mark.parametrize("error", [CUT, refusal(500), None], ids=["cut", "500", "no answer"])
async def test_a_leader_that_cannot_renew_stops_before_a_rival_may_start_and_returns(
    client, clock, start, error
):
    leader = await start()
    client.fail("update", error, times=math.inf)
    await clock.until(lambda: not leader.is_working)
    assert 9.9 < clock.monotonic() < 10.1 < LEASE_SECONDS
    with pytest.raises(NotLeader):
        leader.lease.check()
    client.faults.clear()
    await clock.until(lambda: leader.terms == 2, within=7)


@pytest.mark.parametrize("is_applied", [False, True])
async def test_a_failed_renewal_or_a_lost_answer_costs_no_term(client, clock, start, is_applied):
    leader = await start()
    client.fail("update", CUT, times=3, is_applied=is_applied)
    await clock.advance(60)
    assert (leader.terms, leader.is_working) == (1, True)


async def test_a_leader_that_wakes_from_a_freeze_may_not_write(clock, start):
    leader = await start()
    clock.seconds += 11  # no task runs meanwhile
    with pytest.raises(NotLeader):
        leader.lease.check()


async def test_a_leader_whose_lease_has_another_holder_stops_at_its_next_renewal(client, clock, start):
    leader = await start()
    held_by_another(client)
    await clock.until(lambda: not leader.is_working, within=2.1)
    assert not leader.lease.held


async def test_seizing_keeps_running_processes_out_for_a_minute(client, clock, start):
    candidates = [await start(), await start()]
    client.fail("update", refusal(409), times=2)
    await Lease(client, "podshed", "test", clock).seize()
    assert not any(each.is_working for each in candidates)
    await clock.until(lambda: any(each.is_working for each in candidates))
    assert 60 < clock.monotonic() < 65


async def test_a_process_that_starts_after_a_seizure_leads_at_once(client, clock, start):
    await start()
    await Lease(client, "podshed", "test", clock).seize()
    assert (await start()).is_working


@pytest.mark.parametrize(("verb", "status"), [("get", 403), ("update", 403), ("get", 401), ("update", 404)])
async def test_a_seizure_that_is_refused_fails_at_once(client, clock, start, verb, status):
    await start()
    client.fail(verb, refusal(status, "leases is forbidden"), times=100)
    with pytest.raises(PodshedError, match="leases is forbidden"):
        await Lease(client, "podshed", "test", clock).seize()
    assert clock.monotonic() < 2
