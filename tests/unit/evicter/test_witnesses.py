"""Adding a witness, with injected API errors."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest

from podshed.evicter.witnesses import Witnesses
from podshed.marks.records import KeystoneExit
from podshed.marks.witness import ON_WINDOWS, witnesses_of
from podshed.policy.rules import Policy
from podshed.sessions.witness.container import WitnessSettings
from tests.unit.fake_client import CUT, FakeClient, refusal
from tests.unit.pods import marks, session
from tests.unit.witnessed import witnessed

DENIED = 'admission webhook "rules" denied the request: no'


class Scene:
    def __init__(self, clock, system="linux"):
        self.client, self.events, self.pod = FakeClient(clock), [], witnessed()
        self.marks = marks(session(started=clock.now()))
        self.client.put("pods", "web-1", **msgspec.json.decode(msgspec.json.encode(self.pod)))
        self.client.put("nodes", "n", status={"nodeInfo": {"operatingSystem": system}})
        events = SimpleNamespace(emit=lambda *told, **_: self.events.append(told[2]))
        lease, settings = SimpleNamespace(check=lambda: None), WitnessSettings("busybox", "", notice=True)
        self.witnesses = Witnesses(self.client, lease, events, settings, clock)

    async def attend(self, policy=None):
        outcome = await self.witnesses.attend("key", self.pod, self.marks, policy or Policy(), {})
        self.pod, self.marks = outcome.pod or self.pod, self.marks.with_state(witness_error=outcome.error)
        return outcome


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (refusal(403, DENIED), 30),
        (refusal(409, DENIED), 30),
        (refusal(429, retryAfterSeconds=20), 20),
        (CUT, 5),
        (None, 5),
    ],
)
async def test_a_failure_is_told_once_tried_again_later_and_then_forgotten(clock, error, seconds):
    scene = Scene(clock)
    scene.client.fail("patch", error, times=2)
    for _ in range(2):
        failed = await scene.attend()
        assert failed.error.startswith("the witness could not be added: ")
        assert (failed.again - clock.now()).total_seconds() == pytest.approx(seconds)
        assert await scene.attend() == failed
        await asyncio.sleep(seconds + 0.1)
    await scene.attend()
    assert (await scene.attend()).error == ""
    assert (len(scene.client.sent("patch")), len(witnesses_of(scene.pod))) == (3, 1)
    assert scene.events == ["WitnessNotAdded"]


@pytest.mark.parametrize(("linger", "count"), [(2, 0), (60, 1)])
async def test_after_a_session_has_ended_one_comes_only_if_it_has_time_to_report(clock, linger, count):
    scene = Scene(clock)
    scene.marks = marks(session(started=clock.now()).end(clock.now(), "audit"))
    await scene.attend(Policy(linger=timedelta(seconds=linger), keep=frozenset()))
    assert len(witnesses_of(scene.pod)) == count


async def test_a_keystones_exit_does_not_wait_for_a_witness(clock):
    scene = Scene(clock)
    scene.marks = scene.marks.with_state(keystone=KeystoneExit("main", 1, clock.now()))
    await scene.attend()
    assert scene.client.requests == []


async def test_a_pod_on_a_windows_node_gets_none_and_says_why(clock):
    scene = Scene(clock, "windows")
    assert [(await scene.attend()).error for _ in range(2)] == [ON_WINDOWS] * 2
    assert (len(scene.client.sent("get")), scene.client.sent("patch")) == (1, [])
