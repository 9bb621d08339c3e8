"""The controller under load, killed, reconfigured and switched off."""

import re
from collections import Counter

import pytest

from tests.cluster.actions.support import EXECUTORS, action, config_map, create, opt_in, pod_of, wait_for
from tests.cluster.harness import wait_until


@pytest.fixture(scope="module")
def here(module_installation, module_cluster):
    return opt_in(module_cluster)


def watches(cluster):
    """The API server's own count of open watches, by resource."""
    counts = Counter()
    for line in cluster.kubectl("get", "--raw=/metrics").stdout.splitlines():
        if line.startswith("apiserver_longrunning_requests") and 'verb="WATCH"' in line:
            resource, scope = re.search(r'[{,]resource="([^"]*)",scope="([^"]*)"', line).groups()
            counts[resource, scope] += int(line.split()[-1])
    return counts


def reasons(cluster):
    columns = "--output=jsonpath={.items[*].status.reason}"
    return Counter(cluster.kubectl("get", "resourceactions", columns).stdout.split())


@pytest.mark.lengthy
def test_fifty_actions_run_at_once_on_the_same_watches_and_survive_a_killed_controller(
    module_installation, here
):
    def make(number):
        made = config_map("made-")
        made["metadata"]["labels"] = {"by": f"a{number:02}"}
        return action(f"a{number:02}", "create", made, successCondition="metadata.labels.done")

    def on_actions_and_pods():
        counts = watches(here)
        return counts["resourceactions", "cluster"] + counts["pods", "namespace"] + counts["pods", "cluster"]

    create(here, make(0))
    wait_for(here, "a00", reason="Awaiting")
    # Kubernetes' controller manager watches a new CRD too, but takes up to 30 s to discover it.
    wait_until(lambda: watches(here)["resourceactions", "cluster"] >= 2, "the controller manager's watch")
    # A watch is renewed now and then, so a single count may be one short.
    with_one = max(on_actions_and_pods() for _ in range(3))
    leader = module_installation.leader("actions")

    create(here, *map(make, range(1, 52)))
    wait_until(lambda: len(here.list("pods", EXECUTORS)) > 25)
    module_installation.kill(leader)
    wait_until(lambda: reasons(here) == {"Awaiting": 50, "Queued": 2}, timeout=300, interval=2)

    assert len(here.list("pods", EXECUTORS)) == 50
    wait_until(lambda: watches(here)["configmaps", "resource"] >= 50, "the executors to do the watching")
    wait_until(lambda: on_actions_and_pods() <= with_one)

    def release_all():
        here.kubectl("label", "configmaps", "--selector=by,!done", "done=yes")
        return reasons(here) == {"Succeeded": 52}

    wait_until(release_all, timeout=200, interval=1)
    made_by = Counter(made["metadata"]["labels"]["by"] for made in here.list("configmaps", "by"))
    assert list(made_by.values()) == [1] * 52


def test_switching_off_keeps_actions_and_their_guard_and_an_upgrade_renews_the_crd(
    module_installation, cluster
):
    crd = "resourceactions.podshed.dev"
    create(cluster, action("waiting", "create", config_map("waiting")))

    module_installation.upgrade({"actions": {"enabled": False}}, wait=False)
    assert module_installation.get("deployment", "podshed-actions") is None

    cluster.allow("intern", ["create"], ["resourceactions"], ["podshed.dev"])
    borrowed = action("borrowed", "get", config_map("any"))
    assert "may not impersonate" in create(cluster, borrowed, user="intern", check=False).stderr
    columns = '[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]'
    cluster.kubectl("patch", "crd", crd, "--type=json", "--patch", columns)

    executor = {"nodeSelector": {"pool": "none"}, "resources": {"requests": {"cpu": "7m"}}}
    executor["tolerations"] = [{"key": "pool", "operator": "Exists"}]
    module_installation.upgrade({"actions": {"executor": executor}}, wait=False)
    opt_in(cluster)

    assert cluster.get("crd", crd)["spec"]["versions"][0]["additionalPrinterColumns"]
    wait_for(cluster, "waiting", reason="Unschedulable")
    spec = pod_of(cluster, "waiting")["spec"]
    assert spec["nodeSelector"] == {"pool": "none"}
    assert executor["tolerations"][0] in spec["tolerations"]
    assert spec["containers"][0]["resources"]["requests"]["cpu"] == "7m"
