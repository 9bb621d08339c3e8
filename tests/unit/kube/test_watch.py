from contextlib import aclosing
from itertools import pairwise

import pytest

from podshed.kube.objects import Object
from podshed.kube.resources import PODS
from podshed.kube.watch import Changed, Interrupted, Listed, Removed, watch
from podshed.service.tasks import in_background
from tests.unit.fake_client import CUT, refusal


@pytest.fixture
async def seen(client, clock):
    """The events of a watch that has listed the pod `a`, from then on."""
    client.put("pods", "a")
    events = []

    async def follow():
        async with aclosing(watch(client, PODS, "shop", into=Object)) as changes:
            async for event in changes:
                events.append(event)

    async with in_background([follow()]):
        await clock.until(lambda: client.watches)
        assert told(events) == [(Listed, ["a"])]
        events.clear()
        yield events


def told(events):
    def about(event):
        if isinstance(event, Interrupted):
            return getattr(event.error, "status", None)
        if isinstance(event, Listed):
            return [each.metadata.name for each in event.objects]
        return event.object.metadata.name

    return [(type(event), about(event)) for event in events]


async def test_changes_follow_the_listing_in_order(client, clock, seen):
    client.put("pods", "b")
    client.remove("pods", "a")
    await clock.advance()
    assert told(seen) == [(Changed, "b"), (Removed, "a")]


@pytest.mark.parametrize(("end", "notice"), [(None, []), (CUT, [(Interrupted, None)])])
async def test_a_watch_that_ends_resumes_where_it_was_and_misses_nothing(client, clock, seen, end, notice):
    client.put("pods", "b")
    client.send_to_watches(end)
    client.remove("pods", "b")
    await clock.advance(1)
    assert told(seen) == [(Changed, "b"), *notice, (Removed, "b")]
    assert len(client.sent("list")) == 1


async def test_a_bookmark_moves_the_place_and_is_no_event(client, clock, seen):
    client.send_to_watches(b'{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "77"}}}\n')
    client.send_to_watches(None)
    await clock.advance(1)
    assert (seen, client.sent("watch")[-1].params["resourceVersion"]) == ([], "77")


async def test_a_place_that_is_too_old_leads_to_a_new_listing_and_no_complaint(client, clock, seen):
    client.send_to_watches(None)
    client.remove("pods", "a")
    client.put("pods", "b")
    client.compact()
    await clock.advance(1)
    assert told(seen) == [(Listed, ["b"])]


@pytest.mark.parametrize(
    ("line", "status"),
    [(b'{"type": "ERROR", "object": {"code": 504}}\n', 504), (b"<html>\n", None)],
    ids=["after a restore of etcd", "garbled"],
)
async def test_a_place_that_cannot_be_trusted_is_reported_and_listed_anew(client, clock, seen, line, status):
    client.send_to_watches(line)
    await clock.advance(1)
    assert told(seen) == [(Interrupted, status), (Listed, ["a"])]


async def test_a_line_may_come_in_any_pieces(client, clock, seen):
    line = b'{"type": "ADDED", "object": {"metadata": {"name": "b", "resourceVersion": "9"}}}\n'
    for piece in (line[:5], line[5:40], line[40:] + line[:9], line[9:]):
        client.send_to_watches(piece)
    await clock.advance()
    assert told(seen) == [(Changed, "b")] * 2


async def test_refusals_are_retried_ever_more_slowly_until_a_change_gets_through(client, clock, seen):
    client.fail("watch", refusal(403), times=10)
    client.send_to_watches(None)
    await clock.advance(60)
    gaps = [later.at - earlier.at for earlier, later in pairwise(client.sent("watch")[1:])]
    assert told(seen) == [(Interrupted, 403)] * 10
    assert gaps[0] < 0.25
    assert all(2.5 <= gap < 5.1 for gap in gaps[-3:])

    client.put("pods", "b")
    client.send_to_watches(CUT)
    client.put("pods", "c")
    await clock.advance(0.2)
    assert told(seen)[-1] == (Changed, "c")
