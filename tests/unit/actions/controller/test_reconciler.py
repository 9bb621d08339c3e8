"""The controller among actions and their pods. The tests play the kubelet."""

import json
import math

import pytest

from podshed.actions.controller.reconciler import Controller, Settings
from podshed.actions.podspec import pod_name
from podshed.actions.spec import PodSettings
from podshed.inputs.times import format_time
from podshed.kube.leaderelection import NotLeader
from podshed.service.tasks import in_background
from tests.unit.fake_client import CUT, refusal

ACTIONS = "resourceactions"


class Rig:
    def __init__(self, client, clock):
        self.client, self.clock, self.is_leader = client, clock, True

    def check(self):
        """As the Lease."""
        if not self.is_leader:
            raise NotLeader

    def run(self):
        return Controller(self.client, self, Settings("image", "Never", PodSettings(), 2), self.clock).run()

    async def create(self, *names, **spec):
        for name in names:
            self.client.put(ACTIONS, name, spec={"serviceAccountName": "deployer", **spec})
        await self.clock.advance(1)

    def pod(self, name):
        return self.client.stored("pods", pod_name(self.client.stored(ACTIONS, name)["metadata"]["uid"]))

    def status(self, name):
        return self.client.stored(ACTIONS, name).get("status", {})

    def state(self, name):
        return self.status(name).get("phase"), self.status(name).get("reason")

    async def report(self, name, phase="Running", **state):
        times = {"startedAt": format_time(self.clock.now())}
        executor = {"name": "executor", "state": {key: times | value for key, value in state.items()}}
        status = {"phase": phase, "containerStatuses": [executor]}
        self.client.put("pods", self.pod(name)["metadata"]["name"], status=status)
        await self.clock.advance(1)

    async def succeed(self, name):
        result = json.dumps({"phase": "Succeeded", "outputs": {"a": "1"}})
        await self.report(name, "Succeeded", terminated={"exitCode": 0, "message": result})


@pytest.fixture
async def rig(client, clock):
    rig = Rig(client, clock)
    async with in_background([rig.run()]):
        yield rig


async def test_an_action_gets_one_pod_which_goes_with_its_watch_once_the_result_is_stored(client, rig):
    await rig.create("a")
    assert (rig.state("a"), len(client.watches)) == (("Pending", "Starting"), 2)
    await rig.report("a", running={})
    assert rig.state("a") == ("Running", "Performing")
    await rig.succeed("a")
    assert (rig.status("a")["outputs"], rig.pod("a")) == ({"a": "1"}, None)
    assert (len(client.sent("create")), len(client.watches)) == (1, 1)


@pytest.mark.parametrize("error", [CUT, refusal(500)])
async def test_the_pod_stays_for_as_long_as_its_result_cannot_be_stored(client, clock, rig, error):
    await rig.create("a")
    client.fail("patch", error, times=math.inf)
    await rig.succeed("a")
    await clock.advance(120)
    assert rig.pod("a")
    client.faults.clear()
    await clock.until(lambda: not rig.pod("a"), within=21)
    assert rig.status("a")["outputs"] == {"a": "1"}


async def test_a_lost_answer_makes_no_second_pod(client, clock, rig):
    client.fail("create", CUT, is_applied=True)
    await rig.create("a")
    await clock.advance(60)
    assert (rig.state("a"), len(client.sent("create"))) == (("Pending", "Starting"), 1)


async def test_one_actions_trouble_holds_up_no_other(client, rig):
    client.fail("patch", refusal(500), times=math.inf, path="/a/")
    await rig.create("a", "b")
    assert rig.state("b") == ("Pending", "Starting")


async def test_actions_beyond_the_bound_start_in_the_order_of_their_arrival(rig):
    for name in "abdc":
        await rig.create(name)
    assert rig.state("d") == rig.state("c") == ("Pending", "Queued")
    await rig.succeed("a")
    assert [name for name in "abcd" if rig.pod(name)] == ["b", "d"]


async def test_a_namespace_that_has_not_opted_in_is_told_so_and_asked_again(client, clock, rig):
    client.fail("list", refusal(403), times=math.inf, path="shop/pods")
    await rig.create("a")
    assert (rig.state("a"), len(client.watches)) == (("Pending", "NotOptedIn"), 1)
    await clock.advance(600)
    client.faults.clear()
    await clock.until(lambda: rig.pod("a"), within=21)


@pytest.mark.parametrize("error", [refusal(403, "exceeded quota"), refusal(422, "a policy denied it")])
async def test_a_refused_pod_is_explained_and_tried_ever_less_often(client, clock, rig, error):
    client.fail("create", error, times=math.inf)
    await rig.create("a")
    await clock.advance(300)
    assert rig.state("a") == ("Pending", "PodRefused")
    assert str(error) in rig.status("a")["message"]
    assert (len(client.sent("create")) < 30, len(client.sent("patch"))) == (True, 1)
    client.faults.clear()
    await clock.until(lambda: rig.pod("a"), within=21)


async def test_a_pod_that_can_never_be_valid_fails_the_action(client, rig):
    client.fail("create", refusal(422, causes=[{"field": "spec.containers[0].resources"}]))
    await rig.create("a")
    assert rig.state("a") == ("Failed", "InvalidPod")


async def test_a_pod_that_fails_at_once_is_replaced_but_not_at_once(client, clock, rig):
    await rig.create("a")
    await rig.report("a", "Failed")
    first, second = await clock.until(lambda: len(sent := client.sent("create")) == 2 and sent)
    assert 4 < second.at - first.at < 6


async def test_a_silent_executor_fails_its_action_a_minute_after_the_timeout(clock, rig):
    await rig.create("a", timeout="100s")
    await rig.report("a", running={})
    await clock.until(lambda: rig.state("a") == ("Failed", "ExecutorLost"))
    assert 160 <= clock.monotonic() < 161
    await clock.until(lambda: not rig.pod("a"), within=1)


async def test_a_deleted_action_loses_its_pod(client, clock, rig):
    await rig.create("a")
    client.remove(ACTIONS, "a")
    await clock.advance(1)
    assert client.all("pods") == []


async def test_a_finished_action_goes_after_its_time_to_live_and_otherwise_stays(client, clock, rig):
    await rig.create("brief", ttlSecondsAfterFinished=30)
    await rig.create("kept")
    await rig.succeed("brief")
    await rig.succeed("kept")
    await clock.until(lambda: not client.stored(ACTIONS, "brief"))
    assert 32 <= clock.monotonic() < 33
    await clock.advance(3600)
    assert client.stored(ACTIONS, "kept")


async def test_a_controller_that_may_have_lost_the_lease_writes_nothing(client, clock, rig):
    await rig.create("ending", "deleted")
    rig.is_leader = False
    client.requests.clear()
    client.remove(ACTIONS, "deleted")
    await rig.succeed("ending")
    await rig.create("new")
    await clock.advance(60)
    assert {request.verb for request in client.requests} == {"list"}


async def test_a_new_leader_takes_over_the_pod_of_the_last(client, clock):
    rig = Rig(client, clock)
    async with in_background([rig.run()]):
        await rig.create("a")
    await rig.succeed("a")
    async with in_background([rig.run()]):
        await clock.advance(1)
    assert (rig.state("a")[0], len(client.sent("create"))) == ("Succeeded", 1)


async def test_a_new_leader_deletes_no_pod_before_it_has_listed_the_actions(client, clock):
    rig = Rig(client, clock)
    async with in_background([rig.run()]):
        await rig.create("a", "b")
    client.fail("list", refusal(500), times=5, path=ACTIONS)
    async with in_background([rig.run()]):
        await clock.advance(60)
    assert client.sent("delete") == []
