import pytest

from podshed.kube.events import Events
from podshed.kube.objects import Owner
from podshed.service.tasks import in_background
from tests.unit.fake_client import CUT, refusal

POD = Owner("v1", "Pod", "web", "1")


@pytest.fixture
async def events(client, clock):
    events = Events(client, "test", clock)
    async with in_background([events.run()]):
        yield events


def messages(client):
    return [event["message"] for event in client.all("events")]


async def test_an_event_is_dated_by_the_clock_and_its_text_is_bounded_and_harmless(client, clock, events):
    await clock.advance(90)
    events.emit(
        "shop", Owner("v1", "Pod", "a" * 199 + "-b", "1"), "Why", "\x1b[2J" + "x" * 2000, warning=True
    )
    [event] = await clock.until(lambda: client.all("events"))
    assert (event["type"], event["lastTimestamp"]) == ("Warning", "2030-01-01T00:01:30Z")
    assert event["message"] == "\\x1b[2J".ljust(1000, "x")
    assert event["metadata"]["name"].startswith("a" * 199 + ".")


async def test_the_same_words_make_one_event_and_are_sent_again_only_after_a_minute(client, clock, events):
    for seconds, requests in [(30, 1), (31, 1), (30, 2), (1, 2)]:
        events.emit("shop", POD, "Why", "words")
        await clock.advance(seconds)
        assert len(client.sent("create")) == requests
    assert messages(client) == ["words"]


@pytest.mark.parametrize("error", [CUT, refusal(403)])
async def test_a_failed_event_holds_up_no_other_and_may_be_said_again(client, clock, events, error):
    client.fail("create", error)
    for words in ("first", "second", "first"):
        events.emit("shop", POD, "Why", words)
    await clock.advance()
    assert messages(client) == ["second", "first"]


async def test_the_backlog_is_bounded(client, clock, events):
    for number in range(1100):
        events.emit("shop", POD, "Why", str(number))
    await clock.advance(60)
    assert messages(client) == [str(number) for number in range(1000)]


@pytest.mark.parametrize(("hanging", "stored"), [(0, ["last"]), (1, [])])
async def test_on_shutdown_the_backlog_gets_a_second(client, clock, hanging, stored):
    events = Events(client, "test", clock)
    client.fail("create", None, times=hanging)
    async with in_background([events.run()]):
        await clock.advance()
        events.emit("shop", POD, "Why", "last")
    assert (messages(client), clock.monotonic() < 1.1) == (stored, True)


async def test_the_same_words_on_another_occasion_make_another_event(client, clock, events):
    for occasion in ("first", "second", "second"):
        events.emit("shop", POD, "Why", "words", occasion=occasion)
    await clock.advance()
    assert messages(client) == ["words", "words"]


async def test_a_flood_of_occasions_ends_in_one_event_that_says_so_until_the_next_minute(
    client, clock, events
):
    for minute in range(2):
        for number in range(50):
            events.emit("shop", POD, "Why", "words", occasion=f"{minute} {number}")
        await clock.advance(61)
    assert messages(client) == (["words"] * 8 + ["more of these follow, in podshed's log alone: words"]) * 2


async def test_a_delay_is_spent_once_for_a_run_of_events_and_loses_none_at_shutdown(client, clock):
    events = Events(client, "test", clock)
    async with in_background([events.run(delay=5)]):
        await clock.advance(60)
        for words in ("first", "second"):
            events.emit("shop", POD, "Why", words)
        await clock.advance(4)
        assert messages(client) == []
        await clock.advance(2)
        assert messages(client) == ["first", "second"]
        events.emit("shop", POD, "Why", "last")
        await clock.advance(1)
    assert messages(client) == ["first", "second", "last"]
