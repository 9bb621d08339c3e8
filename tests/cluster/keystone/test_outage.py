"""What happens while podshed is down or paused, and what a new leader remembers."""

import signal

from tests.cluster.harness import build, holds_for, run, wait_until
from tests.cluster.keystone.guards import (
    FINISH_WITH,
    blocked,
    guard,
    is_untouched,
    make_exit,
    processes_of,
    restarted,
    said,
    wait_until_settled,
)


def test_an_outage_loses_no_exit_invents_none_and_stops_no_pod_from_starting(cluster, installation):
    cluster.apply(
        build.budget("budgeted", minAvailable=1),
        build.deployment("budgeted", guard()),
        build.deployment("exits", guard()),
        build.deployment("killed", guard()),
    )
    (budgeted,), (first,), (killed,) = map(cluster.ready_pods, ("budgeted", "exits", "killed"))
    make_exit(cluster, first, 42)
    (second,) = cluster.ready_pods("exits", other_than=[first])
    streak = cluster.get("pod", second)["metadata"]["ownerReferences"][0]["uid"]
    wait_until(lambda: streak in str(installation.get("configmap", "podshed-state")))

    installation.kubectl("scale", "deployment", "podshed-evicter", "podshed-recorder", "--replicas=0")
    installation.kubectl(
        "wait", "--for=delete", "pods", "--selector=app.kubernetes.io/component in (evicter,recorder)"
    )
    cluster.apply(build.job("missed", build.labelled({FINISH_WITH: "main"}), build.container("proxy")))
    make_exit(cluster, budgeted, 42)
    wait_until_settled(killed)
    # As near to a node's restart as one pod can get.
    for process in processes_of(killed):
        process.signal(signal.SIGKILL)
    restarted(cluster, killed)
    restarted(cluster, budgeted)
    (missed,) = cluster.ready_pods("missed")
    run("podshed", "pause", "--for", "10m", "--reason", "night shift")

    installation.upgrade({"policy": {"keystoneForceAfter": "2s"}})

    blocked(cluster, budgeted, "night shift")
    assert "also waits for proxy" in said(cluster, missed, "FinishWithMissed")
    assert FINISH_WITH in run("podshed", "status", "--namespace", cluster.namespace).stdout
    run("podshed", "resume")
    cluster.wait_evicted(budgeted)
    assert "container guard exited with code 42" in said(cluster, "budgeted", "ForceDeleted")
    holds_for(1, lambda: is_untouched(cluster, killed))
    # The new leader has added its own eviction to the streaks that it found, and not started afresh.
    forced = budgeted["metadata"]["ownerReferences"][0]["uid"]
    state = wait_until(
        lambda: (data := str(installation.get("configmap", "podshed-state"))) and forced in data and data
    )
    assert streak in state
