"""The pool, over the real manager of its pods. The tests play the kubelet."""

import asyncio
import math
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from podshed.cli.broker_options import LastingBrokerFlags
from podshed.errors import PodshedError
from podshed.functions.broker.pod_manager import PodManager
from podshed.functions.broker.podspec import Shape
from podshed.functions.broker.pool import PATIENCE_SECONDS, Pool, Progress
from podshed.oci.references import parse_reference
from podshed.service.tasks import in_background
from tests.unit.fake_client import CUT, refusal

RUNNING = {"containerStatuses": [{"name": "function", "state": {"running": {}}}]}
NO_IMAGE = {"containerStatuses": [{"name": "function", "state": {"waiting": {"reason": "ErrImagePull"}}}]}
QUOTA = refusal(403, "exceeded quota: full")


def shape(name="a", digit="0"):
    return Shape(parse_reference(f"{name}:1"), parse_reference(f"{name}@sha256:{digit * 64}"), 1, 1)


class Rig:
    def __init__(self, client, clock, **flags):
        settings = LastingBrokerFlags(**flags).settings()
        self.client, self.clock, self.status = client, clock, RUNNING
        self.manager = PodManager(client, lambda: settings, "broker", clock)
        self.pool = Pool(self.manager, lambda: settings, clock)

    async def run(self):
        while True:
            for pod in self.client.all("pods"):
                if "status" not in pod:
                    self.client.put("pods", pod["metadata"]["name"], status=self.status)
            self.pool.tend()
            await self.clock.advance(0.25)

    async def call(self, wanted=None, seconds=0, **options):
        progress = Progress()
        async with self.pool.pod(wanted or shape(), progress, **options):
            await self.clock.advance(seconds)
        return progress

    async def warm(self, *shapes, seconds=3600):
        for each in shapes or [shape()]:
            self.pool.want(each, seconds)
        await self.clock.advance(1)
        return self.names()

    def names(self):
        return {pod["metadata"]["name"] for pod in self.client.all("pods")}

    def images(self):
        return sorted(name.split("-")[1] for name in self.names())


@pytest.fixture
async def start(client, clock):
    async with AsyncExitStack() as stack:

        async def start(**flags):
            rig = Rig(client, clock, **flags)
            stack.push_async_callback(rig.manager.close)
            stack.callback(rig.pool.close)
            await stack.enter_async_context(in_background([rig.manager.watch(), rig.run()]))
            await clock.advance()
            return rig

        yield start


async def test_a_cold_call_gets_a_new_pod_which_goes_even_if_the_call_fails(clock, start):
    rig = await start()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(rig.call(seconds=60), 5)
    await clock.advance()
    assert (len(rig.client.sent("create", "pods")), rig.names()) == (1, set())


async def test_a_spare_serves_one_call_of_its_own_shape_and_is_replaced(clock, start):
    rig = await start(spares="1")
    [spare] = await rig.warm()
    others = [await rig.call(shape("b")), await rig.call(fresh=True)]
    assert [each.was_warm for each in others] == [False, False]
    served = await rig.call()
    assert (served.pod.name, served.was_warm) == (spare, True)
    await clock.advance(1)
    assert len(rig.names() - {spare}) == len(rig.names()) == 1


async def test_a_spare_is_renewed_before_it_would_stop_and_not_once_nobody_wants_it(clock, start):
    rig = await start(spares="1", idle="100s")
    first = await rig.warm(seconds=120)
    await clock.advance(88)
    assert rig.names() == first
    await clock.advance(3)
    assert len(rig.names() - first) == len(rig.names()) == 1
    await clock.advance(91)
    assert rig.names() == set()


async def test_a_spare_that_vanishes_is_replaced(client, clock, start):
    rig = await start(spares="1")
    [spare] = await rig.warm()
    client.remove("pods", spare)
    await clock.advance(1)
    assert (await rig.call()).pod.name != spare


async def test_a_moved_tag_takes_the_old_spares_away(start):
    rig = await start()
    old, new = await rig.warm(shape(digit="0")), await rig.warm(shape(digit="1"))
    assert (len(old), len(new), old & new) == (2, 2, set())


async def test_an_image_that_each_pod_must_pull_gets_no_spares(start):
    rig = await start()
    assert await rig.warm(replace(shape(), pull_policy="Always")) == set()


async def test_shapes_share_the_room_and_a_call_takes_it_from_a_spare(start):
    rig = await start(max_pods="3")
    await rig.warm(shape("a"), shape("b"))
    assert rig.images() == ["a", "b", "b"]
    async with asyncio.timeout(1), rig.pool.pod(shape("c"), Progress()):
        assert (len(rig.names()), "c" in rig.images()) == (3, True)


async def test_calls_beyond_the_bound_wait_their_turn_and_each_gets_its_own_pod(clock, start):
    rig = await start(max_pods="3")
    calls = asyncio.gather(*(rig.call(seconds=10) for _ in range(8)))
    counts = set()
    await clock.until(lambda: counts.add(len(rig.names())) or calls.done())
    assert (max(counts), len({each.pod.name for each in calls.result()})) == (3, 8)


async def test_prepared_pods_start_together_and_are_not_started_twice(clock, start):
    rig = await start(max_pods="3")
    for _ in range(2):
        rig.pool.prepare([shape("a"), shape("a"), shape("b"), shape("c")], clock.monotonic())
        await clock.advance(1)
    assert (rig.images(), len(rig.client.sent("create", "pods"))) == (["a", "a", "b"], 3)
    assert (await rig.call(shape("b"))).was_warm


async def test_spares_that_cannot_start_are_tried_twice_a_minute(clock, start):
    rig = await start(spares="1")
    rig.status = NO_IMAGE
    await rig.warm()
    await clock.advance(70)
    assert len(rig.client.sent("create", "pods")) == 3
    with pytest.raises(PodshedError, match="can't pull the image"):
        await rig.call()


@pytest.mark.parametrize("error", [QUOTA, refusal(429)])
async def test_a_refusal_that_may_pass_is_waited_out_for_a_while(client, clock, start, error):
    rig = await start()
    client.fail("create", error, times=3, path="pods")
    assert (await rig.call()).pod.is_running
    client.fail("create", error, times=math.inf, path="pods")
    began = clock.monotonic()
    with pytest.raises(PodshedError, match="its pod can't be created"):
        await rig.call()
    assert PATIENCE_SECONDS <= clock.monotonic() - began < PATIENCE_SECONDS + 2


async def test_a_full_quota_is_waited_out_for_as_long_as_another_call_will_make_room(client, clock, start):
    rig = await start()
    running = asyncio.create_task(rig.call(seconds=60))
    await clock.advance(1)
    client.fail("create", QUOTA, times=math.inf, path="pods")
    waiting = asyncio.create_task(rig.call())
    await running
    await clock.advance(10)  # the quota is counted again only later
    client.faults.clear()
    assert (await waiting).pod.is_running


@pytest.mark.parametrize("verb", ["create", "list"])
async def test_a_missing_right_fails_the_call_and_names_the_role(client, start, verb):
    client.fail(verb, refusal(403, f"User cannot {verb} pods"), times=math.inf, path="pods")
    rig = await start()
    with pytest.raises(PodshedError, match=f"(?s)cannot {verb} pods.*Role podshed-functions"):
        await rig.call()


async def test_a_pod_whose_creation_got_no_answer_is_deleted_all_the_same(client, clock, start):
    rig = await start()
    client.fail("create", CUT, path="pods", is_applied=True)
    with pytest.raises(PodshedError, match="can't reach the API server"):
        await rig.call()
    await clock.advance()
    assert rig.names() == set()


async def test_a_pod_that_could_not_be_deleted_is_swept_later(client, clock, start):
    rig = await start()
    client.fail("delete", refusal(500))
    name = (await rig.call()).pod.name
    await clock.advance()
    client.put("pods", name, status={"phase": "Succeeded"})
    await clock.advance()
    rig.manager.sweep()
    await clock.advance()
    assert rig.names() == set()
