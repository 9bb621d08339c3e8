"""The leader's history on the fake API server, through errors and changes of leader."""

import json
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from random import Random
from types import SimpleNamespace

import msgspec
import pytest
from structlog.testing import capture_logs

from podshed.evicter.history import History
from podshed.history.notify.notifier import Notifier
from podshed.history.notify.post import Undelivered
from podshed.history.notify.receivers import read_receivers
from podshed.history.retention import Retention
from podshed.history.store import RecordStore
from podshed.kube.informer import Informer
from podshed.kube.objects import Pod, PodKey
from podshed.kube.resources import PODS
from podshed.marks.pod import marks_patch, read_marks
from podshed.marks.summary import fold
from podshed.service.tasks import in_background
from tests.unit.fake_client import CUT, refusal
from tests.unit.pods import session

RECEIVERS = read_receivers('[{"secretName": "siem", "format": "cloudevents"}]', Path())
RETENTION = Retention(timedelta(days=30), 100)


class World:
    def __init__(self, client, clock):
        self.client, self.clock, self.heard, self.warnings, self.is_down = client, clock, [], [], False

    async def _post(self, _, message):
        if self.is_down:
            raise Undelivered("down")
        self.heard.append(json.loads(message.body)["id"])

    @asynccontextmanager
    async def leader(self):
        watch = Informer(self.client, PODS, None, into=Pod, on_change=lambda pod: history.notice(pod))

        async def current(key):
            return watch.objects.get(key.uid)

        pods = SimpleNamespace(
            informers=[watch],
            all=lambda: watch.objects.values(),
            watched=lambda key: watch.objects.get(key.uid),
            current=current,
        )
        events = SimpleNamespace(emit=lambda *words, **_: self.warnings.append(words[2]))
        notifier = Notifier(RECEIVERS, self._post, self.clock)
        history = History(
            self.client, RecordStore(self.client), events, [None], pods, notifier, RETENTION, self.clock
        )
        async with in_background([watch.run(), history.run(), notifier.run()]) as tasks:
            await self.clock.advance(0.5)
            yield history
            assert [task.exception() for task in tasks if task.done()] == []

    def enter(self, name, session_id):
        pod = msgspec.convert(self.client.stored("pods", name) or self.client.put("pods", name), Pod)
        entered = session(pod_uid=pod.metadata.uid, started=self.clock.now())
        wanted = fold(read_marks(pod.metadata).with_session(session_id, entered))
        self.client.put("pods", name, **marks_patch(pod.metadata, wanted))
        return PodKey.of(pod)

    @property
    def records(self):
        return {each["spec"]["pod"]["name"]: each for each in self.client.all("podrecords")}


@pytest.fixture
def world(client, clock):
    return World(client, clock)


async def test_a_burst_of_200_sessions_is_a_few_writes_and_none_is_lost_to_folding(world, client, clock):
    async with world.leader():
        for number in range(200):
            world.enter("web", f"s{number}")
            await clock.advance(0.02)
        await clock.advance(5)
    assert len(world.records["web"]["spec"]["sessions"]) == len(set(world.heard)) == len(world.heard) == 200
    assert len(client.sent("update")) < 10


async def test_a_new_leader_asks_nothing_about_records_that_are_up_to_date(world, client, clock):
    world.enter("web", "s")
    async with world.leader():
        await clock.advance(5)
    client.requests.clear()
    async with world.leader():
        client.put("pods", "web", status={"phase": "Running"})
        await clock.advance(300)
    assert {each.verb for each in client.requests} == {"list", "watch"}


async def test_the_record_is_complete_at_once_when_an_eviction_asks(world, clock):
    async with world.leader() as history:
        key = world.enter("web", "s")
        await clock.advance()
        began = clock.monotonic()
        await history.before_eviction(key, "entered by dev", "forced")
        record = world.records["web"]
    assert (record["spec"]["sessionCount"], record["progress"]["requests"][0]["type"]) == (1, "evicted")
    assert record["progress"]["requests"][0]["value"] == "forced"
    assert clock.monotonic() - began < 0.1


@pytest.mark.parametrize("error", [refusal(403), CUT, None], ids=["refused", "cut", "silent"])
async def test_the_first_eviction_waits_ten_seconds_for_its_record_and_the_next_only_one(
    world, client, clock, error
):
    client.fail("create", error, times=float("inf"))
    async with world.leader() as history:
        waits = []
        for name in ("first", "second"):
            key = world.enter(name, "s")
            await clock.advance()
            began = clock.monotonic()
            await history.before_eviction(key, "", "")
            waits.append(round(clock.monotonic() - began))
    assert (waits, world.warnings) == ([10, 1], ["RecordNotWritten"] * 2)


async def test_a_record_that_cannot_be_written_for_an_hour_is_told_of_and_goes_to_the_log(
    world, client, clock
):
    client.fail("create", refusal(403), times=float("inf"))
    with capture_logs() as lines:
        async with world.leader():
            key = world.enter("web", "s")
            await clock.advance()
            client.remove("pods", "web")
            await clock.advance(4000)
    [lost] = [each for each in lines if each["event"] == "record lost"]
    assert (lost["record"]["users"], world.heard) == (("dev",), [f"{key.uid}.entered.s", f"{key.uid}.left.s"])


async def test_a_session_is_told_to_have_ended_though_its_record_went_first_with_the_namespace(
    world, client, clock
):
    async with world.leader():
        key = world.enter("web", "s")
        client.put("pods", "web", metadata={"deletionTimestamp": clock.now().isoformat()})
        await clock.advance(5)
        client.fail("create", refusal(403, causes=[{"reason": "NamespaceTerminating"}]), times=float("inf"))
        client.remove("podrecords", world.records["web"]["metadata"]["name"])
        await clock.advance(5)
        client.remove("pods", "web")
        await clock.advance(5)
    assert world.heard == [f"{key.uid}.entered.s", f"{key.uid}.left.s"]


async def test_a_record_whose_request_came_to_nothing_is_removed(world, client, clock):
    pod = client.put("pods", "web")["metadata"]
    request = {"type": "tainted", "at": clock.now().isoformat(), "attribution": "admission"}
    progress = {"version": pod["resourceVersion"], "requests": [request]}
    kind = {"apiVersion": "podshed.dev/v1alpha1", "kind": "PodRecord"}
    client.put(
        "podrecords",
        f"web-{pod['uid']}",
        **kind,
        spec={"pod": {"name": "web", "uid": pod["uid"]}},
        progress=progress,
    )
    async with world.leader():
        await clock.advance(50)
        assert world.records
        await clock.advance(20)
    assert not world.records


@pytest.mark.parametrize("seed", range(30))
async def test_through_errors_outages_and_new_leaders_each_session_is_recorded_once_and_told_of(
    world, client, clock, seed
):
    random, entered, names = Random(seed), {}, [f"web-{number}" for number in range(4)]
    for term in range(4):
        async with world.leader():
            for step in range(8):
                key = world.enter(random.choice(names), f"s{term}{step}")
                entered.setdefault(key, []).append(f"s{term}{step}")
                verb, error = (
                    random.choice(("get", "create", "update")),
                    random.choice((CUT, refusal(409), refusal(500))),
                )
                client.fail(verb, error, path="podrecords", is_applied=error is CUT and verb != "get")
                world.is_down = random.random() < 0.5
                await clock.advance(random.choice((0, 0.3, 2)))
    world.is_down = False
    async with world.leader():
        await clock.advance(900)
    client.faults.clear()
    for key in entered:
        client.remove("pods", key.name)
    async with world.leader():
        await clock.advance(10)
    for key, ids in entered.items():
        record = world.records[key.name]
        assert sorted(each["id"] for each in record["spec"]["sessions"]) == sorted(ids)
        assert (record["spec"]["fate"], record["progress"].get("unsent")) == ("deleted", None)
    told = {
        f"{key.uid}.{kind}.{each}"
        for key, ids in entered.items()
        for each in ids
        for kind in ("entered", "left")
    }
    assert set(world.heard) == told


async def test_a_version_that_waits_to_be_written_gives_way_to_one_that_says_the_same(world, client, clock):
    async with world.leader():
        world.enter("web", "s")
        await clock.advance(0.1)
        newest = client.put("pods", "web", status={"phase": "Running"})["metadata"]["resourceVersion"]
        await clock.advance(5)
    assert (world.records["web"]["progress"]["version"], len(world.heard)) == (newest, 1)


async def test_a_version_that_receivers_have_heard_of_stays_so_nothing_is_told_twice(world, client, clock):
    client.fail("create", refusal(500), times=8)
    async with world.leader():
        client.put("pods", "web", metadata={"labels": {"podshed.dev/taint": "evict"}})
        await clock.until(lambda: world.heard)
        assert not world.records
        client.put("pods", "web", status={"phase": "Running"})
        await clock.advance(300)
    assert [each["type"] for each in world.records["web"]["spec"]["events"]] == ["tainted"]
    assert len(world.heard) == 1
