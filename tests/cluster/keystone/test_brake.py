"""The brake with a real ReplicaSet. The unit tests follow it for longer, in virtual time."""

import itertools
import re
from datetime import datetime, timedelta

import pytest

from tests.cluster.harness import build, wait_until
from tests.cluster.keystone.guards import guard, is_untouched, said

pytestmark = pytest.mark.usefixtures("podshed")


def test_a_rollout_whose_keystone_always_fails_is_slowed_down_and_stalls(cluster):
    (good,) = cluster.start(build.deployment("web", guard()))
    failing = guard("exit 7", readinessProbe={"tcpSocket": {"port": 1}})

    cluster.apply(build.deployment("web", failing, progressDeadlineSeconds=5))

    assert "container guard exited with code 7" in said(cluster, "web", "KeystoneBackOff")

    def stalled():
        conditions = cluster.get("deployment", "web")["status"]["conditions"]
        return any(each["reason"] == "ProgressDeadlineExceeded" for each in conditions)

    def creations():
        events = cluster.events(reason="SuccessfulCreate")
        bad = [event for event in events if not re.search(good["metadata"]["name"], event["message"])]
        return len(bad) >= 3 and sorted(datetime.fromisoformat(event["firstTimestamp"]) for event in bad)

    wait_until(stalled)
    gaps = [later - earlier for earlier, later in itertools.pairwise(wait_until(creations))]
    assert min(gaps[1:]) >= timedelta(seconds=6)  # ten, but an Event is dated later than its pod
    assert is_untouched(cluster, good)
    assert good["metadata"]["uid"] in {pod["metadata"]["uid"] for pod in cluster.ready_pods("web")}
