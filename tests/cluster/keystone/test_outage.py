"""What happens while podshed is down or paused, and what a new leader remembers."""

import signal

from podshed.keystone import brake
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


def streak_of(installation, pod):
    data = (installation.get("configmap", "podshed-state") or {}).get("data", {})
    streaks = brake.decode_streaks(data.get(brake.STATE_KEY, ""))
    return streaks.get(pod["metadata"]["ownerReferences"][0]["uid"] + "/")


def test_an_outage_loses_no_exit_invents_none_and_stops_no_pod_from_starting(cluster, installation):
    cluster.apply(
        build.budget("budgeted", minAvailable=1),
        build.deployment("budgeted", guard()),
        build.deployment("exits", guard()),
        build.deployment("killed", guard()),
    )
    (budgeted,), (first,), (killed,) = map(cluster.ready_pods, ("budgeted", "exits", "killed"))
    make_exit(cluster, first, 42)
    earlier = wait_until(lambda: streak_of(installation, first))

    installation.kubectl("scale", "deployment", "podshed-evicter", "podshed-recorder", "--replicas=0")
    wait_until(lambda: not installation.list("pods", "app.kubernetes.io/component in (evicter,recorder)"))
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
    # The new leader adds to the brake's memory, from which only a streak that has lapsed may be missing.
    later = wait_until(lambda: streak_of(installation, budgeted))
    assert streak_of(installation, first) == (earlier if later.last < earlier.lapses else None)
