"""What the tests of the history do over and over."""

import json
from contextlib import contextmanager

from tests.cluster.harness import build, rules, wait_until

_DRY_RUN = "create", "--dry-run=server", "--filename=-"


def records(cluster, pod=None):
    found = [each["spec"] for each in cluster.list("podrecords")]
    return [each for each in found if pod is None or each["pod"]["uid"] == pod["metadata"]["uid"]]


def record_of(cluster, pod, *, fate=None, events=0):
    """The pod's only record, once it has so many events, or is closed with this fate."""

    def ready():
        found = records(cluster, pod)
        assert len(found) == 1, found
        assert len(found[0].get("events", [])) >= events, found
        assert fate is None or (found[0].get("fate"), "closed" in found[0]) == (fate, True), found
        return found[0]

    return wait_until(ready)


def story(record):
    return [(each["type"], each.get("by", ""), each["attribution"]) for each in record.get("events", [])]


def idle_pod(cluster, name="web", *modifiers):
    """On no node, so it starts nothing and goes at once. An exec into it fails, but is recorded."""
    cluster.apply(build.pod(name, build.unscheduled(), *modifiers))
    return cluster.get("pod", name)


def knock(cluster, pod, user=None):
    """After a failed WebSocket kubectl would try SPDY too, which is a second session."""
    cluster.exec(pod, "sh", "-c", "echo hunter2", user=user, spdy=True, check=False)


@contextmanager
def records_refused(cluster):
    rule = rules.on_pods("CREATE", "UPDATE") | {"apiGroups": ["podshed.dev"], "apiVersions": ["*"]}
    constraints = {
        "resourceRules": [rule | {"resources": ["podrecords"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
    }
    probe = {"apiVersion": "podshed.dev/v1alpha1", "kind": "PodRecord", "metadata": {"name": "probe"}}
    probe["spec"] = {"pod": {"name": "probe", "uid": "probe"}}
    with rules.policy(cluster, "false", "no records here", matchConstraints=constraints):
        wait_until(lambda: cluster.kubectl(*_DRY_RUN, stdin=json.dumps(probe), check=False).returncode)
        yield
