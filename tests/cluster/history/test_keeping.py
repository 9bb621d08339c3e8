"""Records through an outage of the evicter, and within their limits."""

from tests.cluster.eviction.steps import taint
from tests.cluster.harness import holds_for, wait_until
from tests.cluster.history.steps import idle_pod, knock, record_of, records, story
from tests.cluster.plugin.driving import plugin


def test_with_no_leader_a_pod_that_goes_a_moment_after_the_exec_still_leaves_its_record(
    cluster, module_installation
):
    cluster.allow_exec("intruder")
    cluster.allow("intruder", ["delete", "create"], ["pods", "pods/eviction"])
    deleted, evicted, cleared = pods = [idle_pod(cluster, name) for name in ("deleted", "evicted", "cleared")]
    module_installation.scale("evicter", 0)
    for pod in pods:
        knock(cluster, pod, user="intruder")
    assert records(cluster) == [], "a record was written on the exec's path"
    cluster.kubectl("delete", "pod", "deleted", "--force", user="intruder")
    cluster.evict(evicted, user="intruder")
    plugin(cluster, "clear", "cleared")
    assert [each["users"] for each in records(cluster)] == [["intruder"]] * 3

    module_installation.scale("evicter", 1)
    for pod in (deleted, evicted):
        record = record_of(cluster, pod, fate="deleted")
        assert story(record) == [("deleted", "intruder", "admission")]
        assert [each["endedBy"] for each in record["sessions"]] == ["deletion"]
    assert story(record_of(cluster, cleared, fate="cleared")) == [("cleared", "admin", "admission")]


def test_the_noisy_namespace_gives_way_and_age_takes_the_rest_but_no_marked_pods_record(
    cluster, module_installation
):
    def names(place):
        return sorted(each["pod"]["name"] for each in records(place))

    def come_and_go(place, *pods):
        taint(place, *(idle_pod(place, name) for name in pods), value="mark")
        place.kubectl("delete", "pods", *pods)

    quiet, noisy = cluster, cluster.new_namespace()
    values = {"namespaces": [quiet.namespace, noisy.namespace], "evicter": {"replicas": 1}}
    module_installation.upgrade(values | {"history": {"maxRecords": 5}})
    come_and_go(quiet, "oldest")
    taint(quiet, idle_pod(quiet, "still-there"), value="mark")
    come_and_go(noisy, *(f"noise-{number}" for number in range(8)))
    wait_until(lambda: len(names(noisy)) == 3)
    holds_for(3, lambda: (names(quiet), len(names(noisy))) == (["oldest", "still-there"], 3))

    module_installation.upgrade(values | {"history": {"keepFor": "1s"}})
    wait_until(lambda: (names(quiet), names(noisy)) == (["still-there"], []))
