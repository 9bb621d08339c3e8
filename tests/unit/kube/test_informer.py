import pytest

from podshed.kube.informer import Informer
from podshed.kube.objects import Object
from podshed.kube.resources import PODS
from podshed.service.tasks import in_background
from tests.unit.fake_client import refusal


@pytest.fixture
def changed():
    return []


@pytest.fixture
def informer(client, changed):
    return Informer(
        client, PODS, "shop", into=Object, on_change=lambda pod: changed.append(pod.metadata.name)
    )


def names(informer):
    return sorted(pod.metadata.name for pod in informer.objects.values())


async def test_a_new_listing_tells_of_all_that_changed_unseen_and_of_nothing_else(
    client, clock, informer, changed
):
    for name in ("same", "edited", "deleted", "reborn"):
        client.put("pods", name)
    async with in_background([informer.run()]):
        await clock.until(lambda: client.watches)
        changed.clear()
        client.send_to_watches(None)
        client.put("pods", "edited", metadata={"labels": {"a": "b"}})
        client.remove("pods", "deleted")
        client.remove("pods", "reborn")
        client.put("pods", "reborn")
        client.compact()
        await clock.advance(1)
    assert sorted(changed) == ["deleted", "edited", "reborn", "reborn"]
    assert names(informer) == ["edited", "reborn", "same"]


async def test_it_is_synced_only_after_a_listing(client, clock, informer):
    client.fail("list", refusal(403, "cannot list"), times=3)
    async with in_background([informer.run()]):
        await clock.advance()
        assert (informer.synced.is_set(), str(informer.error)) == (False, "cannot list")
        await informer.synced.wait()
        assert informer.error is None


async def test_it_keeps_its_objects_through_an_outage_and_says_when_that_is_over(client, clock, informer):
    client.put("pods", "a")
    async with in_background([informer.run()]):
        await clock.until(lambda: client.watches)
        client.fail("watch", refusal(500), times=5)
        client.send_to_watches(None)
        await clock.until(lambda: informer.error)
        assert names(informer) == ["a"]
        await clock.until(lambda: client.watches)
        assert informer.error is None, "though no change has come"
        client.remove("pods", "a")
        await clock.advance()
        assert names(informer) == []
