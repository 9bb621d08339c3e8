import asyncio
from dataclasses import replace

import pytest

from podshed.kube.events import Events
from podshed.sessions.writer import MarkWriter
from tests.unit.fake_client import CUT, refusal

REASON = "podshed.dev/reason"


@pytest.fixture
def update(client, clock):
    client.put("pods", "web")
    writer = MarkWriter(client, Events(client, "test", clock), clock)
    return lambda change: writer.update("shop", "web", change)


def adding(word):
    return lambda _, marks: replace(marks, reason=marks.reason + word)


def unchanged(_, marks):
    return marks


def reason(client):
    return client.stored("pods", "web")["metadata"].get("annotations", {}).get(REASON, "")


def verbs(client):
    return [request.verb for request in client.requests]


async def test_changes_that_arrive_during_a_write_share_the_next(client, clock, update):
    first = asyncio.create_task(update(adding("a")))
    await clock.advance(0.001)
    results = await asyncio.gather(first, *(update(adding(word)) for word in "bcd"))
    assert [marks.reason for marks in results] == ["a", "ab", "abc", "abcd"]
    assert (reason(client), verbs(client)) == ("abcd", ["get", "patch", "patch"])


async def test_a_pod_that_was_written_over_a_second_ago_is_read_again(client, clock, update):
    await update(adding("a"))
    await clock.advance(1.1)
    await update(adding("b"))
    assert verbs(client) == ["get", "patch"] * 2


@pytest.mark.parametrize(("change", "result"), [(adding("b"), "theirs b"), (unchanged, "theirs ")])
async def test_it_never_answers_from_what_it_remembers_of_a_pod(client, update, change, result):
    await update(adding("a"))
    client.put("pods", "web", metadata={"annotations": {REASON: "theirs "}})
    assert (await update(change)).reason == reason(client) == result


async def test_a_pod_of_the_same_name_gets_none_of_its_predecessors_marks(client, update):
    await update(adding("a"))
    client.remove("pods", "web")
    client.put("pods", "web")
    await update(adding("b"))
    assert reason(client) == "b"


async def test_a_pod_that_has_gone_is_no_error(client, update):
    await update(adding("a"))
    client.remove("pods", "web")
    assert await update(adding("b")) is None


@pytest.mark.parametrize("verb", ["get", "patch"])
@pytest.mark.parametrize(
    ("error", "seconds"), [(refusal(409), 0), (refusal(429), 0), (refusal(503, retryAfterSeconds=2), 6)]
)
async def test_what_passes_is_tried_again_and_applied_once(client, clock, update, verb, error, seconds):
    client.fail(verb, error, times=3)
    await update(adding("a"))
    assert reason(client) == "a"
    assert seconds <= clock.monotonic() < seconds + 1.6


@pytest.mark.parametrize(
    "error", [CUT, refusal(403), refusal(500), refusal(429, 'admission webhook "rules" denied the request')]
)
async def test_what_would_not_pass_reaches_every_caller_and_spoils_no_later_write(client, update, error):
    client.fail("patch", error)
    results = await asyncio.gather(update(adding("a")), update(adding("b")), return_exceptions=True)
    assert results == [error, error]
    assert (await update(adding("c"))).reason == "c"


async def test_a_change_that_raises_fails_its_own_caller_alone(client, update):
    def refuse(*_):
        raise LookupError

    results = await asyncio.gather(*map(update, (adding("a"), refuse, adding("b"))), return_exceptions=True)
    assert (type(results[1]), reason(client)) == (LookupError, "ab")


async def test_a_caller_that_has_given_up_leaves_no_mark(client, clock, update):
    client.fail("patch", refusal(429, retryAfterSeconds=5))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(update(adding("late")), 1)
    await update(adding("a"))
    assert reason(client) == "a"
