"""The brake in virtual time, against a controller that replaces a pod the moment it goes."""

import heapq
import itertools
import json
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.keystone import brake
from podshed.kube.objects import Metadata, Owner, Pod, PodStatus
from podshed.marks.records import KeystoneExit
from tests.unit.damage import damaged
from tests.unit.keystone.pods import at


def owned(created, owner="web", revision=None):
    created = at(created).replace(microsecond=0)
    controller = Owner("apps/v1", "ReplicaSet", owner, owner, controller=True)
    labels = {"controller-revision-hash": revision} if revision else {}
    metadata = Metadata(creation_timestamp=created, labels=labels, owner_references=(controller,))
    return Pod(metadata, status=PodStatus(start_time=created))


def exited(when):
    return KeystoneExit("guard", 1, at(when).replace(microsecond=0))


def simulate(lives, replicas=1, *, until, replacing=0.0):
    """When each replica's new pods were created, and how long each eviction was held back.

    The memory goes through its stored form at every step, as if each had a new leader.
    """
    lives, stored, created, delays = iter(lives), "", [[] for _ in range(replicas)], []
    queue = sorted((life := next(lives), replica, 0.0, life) for replica in range(replicas))
    while queue[0][0] <= until:
        now, replica, born, failed = heapq.heappop(queue)
        facts = (brake.decode_streaks(stored), owned(born), exited(failed), at(now))
        if later := brake.held_back_until(*facts):
            heapq.heappush(queue, ((later - at(0)).total_seconds(), replica, born, failed))
            continue
        stored = brake.encode_streaks(brake.after_eviction(*facts))
        delays.append(now - failed)
        created[replica].append(born := now + replacing)
        failed = max(born, now) + next(lives)
        heapq.heappush(queue, (failed, replica, born, failed))
    return created, delays


# No pod starts in less than 0.8 s.
seconds = st.integers(8, 1000).map(lambda tenths: tenths / 10)


@given(
    st.lists(st.floats(0.8, 3) | seconds, min_size=1),
    st.integers(1, 20),
    st.sampled_from([-1.0, 0.0, 0.5, 30.0]),
)
def test_a_keystone_that_always_fails_makes_at_most_8_pods_per_replica_in_five_minutes(lives, replicas, lag):
    """A negative lag is a replacement that exists before the evicter has noted the eviction."""
    created, _ = simulate(itertools.cycle(lives), replicas, until=900, replacing=lag)
    start = min(times[0] for times in created)
    assert max(sum(time <= start + 300 for time in times) for times in created) <= 8


def test_lifetimes_double_up_to_a_quarter_of_an_hour():
    (created,), _ = simulate(itertools.repeat(1), until=4 * 3600)
    lifetimes = [later - earlier for earlier, later in itertools.pairwise(created)]
    assert lifetimes[:9] == [10, 10, 20, 40, 80, 160, 320, 640, 900]
    assert set(lifetimes[9:]) == {900}


@given(st.lists(st.sampled_from([1, 5, 30, 121, 600, 86400]), min_size=1, max_size=30))
def test_an_exit_after_a_healthy_stretch_is_never_delayed(lives):
    _, delays = simulate(itertools.chain(lives, [10**9]), until=10**8)
    assert delays[0] == 0
    assert all(delay == 0 for life, delay in zip(lives, delays, strict=True) if life > 120)


def test_a_streak_is_forgotten_once_a_pod_has_stayed_healthy():
    _, delays = simulate([1, 1, 1, 1, 1, 3600, 1, 10**9], until=10**8)
    assert delays[4] > 30
    assert delays[6] <= 10


@pytest.mark.parametrize("age", [1, 30])
def test_replicas_that_fail_together_all_go_at_once(age):
    _, delays = simulate([age] * 10 + [10**9] * 10, replicas=10, until=10**8)
    assert delays == [0] * 10


def test_other_workloads_other_revisions_and_bare_pods_are_not_held_back():
    streaks = brake.after_eviction({}, owned(0, revision="web-aaaa"), exited(5), at(5))

    def held(pod):
        return brake.held_back_until(streaks, pod, exited(7), at(7))

    assert held(owned(6, revision="web-aaaa")) == at(16)
    assert held(owned(6, revision="web-bbbb")) is None
    assert held(owned(6, "other", revision="web-aaaa")) is None
    bare = Pod(Metadata(creation_timestamp=at(6)))
    assert held(bare) is None
    assert brake.after_eviction({}, bare, exited(7), at(7)) == {}


def test_the_memory_is_bounded_and_empties_itself():
    streaks = {}
    for number in range(brake.MOST_STREAKS + 50):
        pod = owned(0, f"{number:036}", revision="x" * 63)
        streaks = brake.after_eviction(streaks, pod, exited(5), at(5) + timedelta(milliseconds=10 * number))
    assert len(streaks) == brake.MOST_STREAKS
    assert len(brake.encode_streaks(streaks)) < 128 * 1024
    assert len(brake.after_eviction(streaks, owned(0), exited(3600), at(3600))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "{",
        '{"a": {"since": 1}}',
        '{"a": {"since": "9999-12-31T23:59:59Z", "last": "9999-12-31T23:59:59Z"}}',
    ],
)
def test_a_damaged_memory_is_refused(text):
    with pytest.raises(PodshedError, match=r"Expected|truncated|out of range"):
        brake.decode_streaks(text)


@given(damaged(json.loads(brake.encode_streaks(brake.after_eviction({}, owned(0), exited(5), at(5))))))
def test_any_memory_is_refused_or_holds_no_pod_back_for_ever(stored):
    with suppress(PodshedError):
        streaks = brake.decode_streaks(json.dumps(stored))
        until = brake.held_back_until(streaks, owned(6), exited(7), at(7))
        assert until is None or until <= at(6) + timedelta(minutes=15)
