"""A soak that reports none must be able to report some."""

from datetime import UTC, datetime, timedelta

import pytest

from bench.soak_faults import Visit, cut, strays, unrecorded


def at(second):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)


def pod(name, owners=("web",), labels=()):
    metadata = {"name": name, "uid": f"uid-{name}", "labels": {"app": "web", **dict(labels)}}
    return {"metadata": metadata | {"ownerReferences": [{"name": each} for each in owners]}}


def visit(user="user-1", name="a", was_cut=False, was_rolled_over=False):
    return Visit(user, pod(name), at(10), at(20), was_cut, was_rolled_over)


@pytest.mark.parametrize(
    ("shell", "evicted", "counts"),
    [
        (visit(), {}, False),
        (visit(), {"a": at(21)}, False),
        (visit(), {"b": at(15)}, False),
        (visit(), {"a": at(15)}, True),
        (visit(was_cut=True), {}, True),
        (visit(was_cut=True, was_rolled_over=True), {}, False),
        (visit(was_cut=True, was_rolled_over=True), {"a": at(15)}, True),
    ],
)
def test_a_shell_counts_as_cut_if_its_pod_was_evicted_or_no_rollout_explains_its_end(shell, evicted, counts):
    assert cut([shell], evicted) == (["user-1"] if counts else [])


def test_a_session_must_be_in_the_record_of_its_own_pod():
    records = [
        {"spec": {"pod": {"uid": "uid-a"}, "sessions": [{"user": "user-1"}, {"user": "user-2"}]}},
        {"spec": {"pod": {"uid": "uid-b"}}},
    ]
    visits = [visit("user-1", "a"), visit("user-2", "b"), visit("user-3", "a"), visit("user-4", "c")]
    assert unrecorded(visits, records) == ["user-2", "user-3", "user-4"]


def test_a_pod_strays_if_it_is_marked_has_no_owner_or_is_one_too_many():
    pods = [pod("marked", labels={"podshed.dev/taint": "evict"}), pod("orphan", owners=())]
    assert strays([*pods, pod("a"), pod("b"), pod("extra")], replicas=2) == ["marked", "orphan", "extra"]
    assert strays([pod("a"), pod("b")], replicas=2) == []
