from collections import Counter
from datetime import timedelta

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from podshed.history.index import Entry
from podshed.history.retention import Retention, surplus
from tests.unit.pods import NOON, at


def entry(name="web", namespace="shop", days=1, sessions=1, **progress):
    spec = {"pod": {"name": name, "uid": name}, "sessionCount": sessions, "closed": days and at(days=-days)}
    metadata = {"namespace": namespace, "name": name, "uid": name, "resourceVersion": "1"}
    return msgspec.convert({"metadata": metadata, "spec": spec, "progress": progress}, Entry)


def doomed(entries, most=100):
    return [(each.key.name, why) for each, why in surplus(entries, Retention(timedelta(days=30), most), NOON)]


def test_age_takes_no_record_that_is_open_or_has_something_unsent():
    entries = [entry("old", days=30), entry("new", days=29), entry(days=None), entry(days=31, unsent=[{}])]
    assert doomed(entries) == [("old", "age")]


def test_pods_that_nobody_entered_go_first_then_the_oldest_and_an_open_record_never():
    entries = [entry("new"), entry("old", days=9), entry("tainted", sessions=0), entry("open", days=None)]
    assert [name for name, _ in doomed(entries, 2)] == ["tainted", "old"]
    assert "open" not in dict(doomed([*entries, entry("open", days=None)], 1))


def test_a_namespace_full_of_marked_pods_costs_a_quiet_one_nothing():
    assert doomed([entry(namespace="quiet", days=20), *[entry(namespace="noisy", days=None)] * 50], 10) == []


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6), st.integers(1, 60))
def test_the_total_is_met_and_nobody_loses_a_record_to_a_namespace_that_keeps_more(counts, most):
    entries = [entry(str(place), str(place)) for place, count in enumerate(counts) for _ in range(count)]
    lost = Counter(name for name, _ in doomed(entries, most))
    kept = [count - lost[str(place)] for place, count in enumerate(counts)]
    assert sum(kept) == min(sum(counts), most)
    assert all(kept[int(place)] >= max(kept) - 1 for place in lost)
