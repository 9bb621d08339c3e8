from tests.cluster.harness import build, name_of, wait_until
from tests.cluster.plugin.driving import findings, give_role, plugin


def results(found):
    return {name: finding["result"] for name, finding in found.items()}


def test_what_the_user_may_not_see_is_reported_as_not_checked(cluster, podshed):
    done = plugin(cluster, "doctor", user="nobody")
    assert done.stdout.splitlines()[-1] == "16 not checked. Ask for the ClusterRole podshed-doctor."
    assert "you may not get validatingwebhookconfigurations" in done.stdout


def test_each_broken_process_is_named_with_its_fix(cluster):
    """This user can't see the real installation, so the test's namespace stands in for podshed's."""
    stale = {
        "holderIdentity": "old_1",
        "leaseDurationSeconds": 15,
        "renewTime": "2020-01-01T00:00:00.000000Z",
    }
    cluster.apply(
        build.deployment("podshed-recorder", build.unscheduled()),
        build.deployment("podshed-evicter", replicas=0),
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": "podshed-evicter"},
            "spec": stale,
        },
    )
    cluster.kubectl("create", "configmap", "podshed-policy", '--from-literal=policy.json={"lingre": "1m"}')
    unread = '--from-literal=kubelet={"node": "n1", "error": "node n1 is out of reach"}'
    cluster.kubectl("create", "configmap", "podshed-state", unread, "--from-literal=pause=?")
    cluster.allow(
        "helper", ["get"], ["configmaps", "deployments", "leases"], ("", "apps", "coordination.k8s.io")
    )

    found = findings(cluster, f"--podshed-namespace={cluster.namespace}", user="helper")
    expected = {
        "recorder": ("0 of 1 replicas ready", "describe pods"),
        "evicter": ("scaled to zero", "scale deployment/podshed-evicter"),
        "leader": ("old has stopped renewing", f"-n {cluster.namespace} logs"),
        "policy": ("did you mean linger?", "Correct the chart's"),
        "pause": ("can't be read", "kubectl podshed resume"),
        "kubelets": ("node n1 is out of reach", "10250"),
    }
    for name, (cause, fix) in expected.items():
        assert found[name]["result"] == "failed", found[name]
        assert cause in found[name]["message"]
        assert fix in found[name]["fix"]
    assert (found["audit-feed"]["result"], found["actions"]["result"]) == ("off", "off")

    role, helper = f"{cluster.namespace}-asker", f"{cluster.namespace}-helper"
    cluster.kubectl("create", "clusterrole", role, "--verb=create", "--resource=subjectaccessreviews")
    cluster.cleanup.callback(cluster.kubectl, "delete", "clusterrole", role)
    give_role(cluster, helper, role, "create subjectaccessreviews", everywhere=True)
    give_role(cluster, helper, "view", "list pods --all-namespaces", everywhere=True)
    found = findings(cluster, f"--podshed-namespace={cluster.namespace}", user=helper)
    assert found["kubelets"]["message"] == "account podshed-metrics may not get nodes/metrics"


def test_the_charts_roles_suffice_and_a_webhook_that_silently_fails_open_is_found(cluster, installation):
    doctor, admin = f"{cluster.namespace}-doctor", f"{cluster.namespace}-admin"
    give_role(cluster, doctor, "podshed-doctor", "list clusterroles", everywhere=True)
    give_role(cluster, admin, "podshed-admin", "patch pods", everywhere=True)

    def is_healthy():
        found = findings(cluster, user=doctor)
        unwell = {name for name, result in results(found).items() if result != "ok"}
        assert unwell <= {"audit-feed"}, found
        return "record of the test exec" in found["audit-feed"]["message"]

    state = installation.get("configmap", "podshed-state") or {}
    if "kubelet" not in state.get("data", {}):  # emptied after another test; a new leader tries at once
        installation.kubectl("delete", "pod", name_of(installation.leader()), "--wait=false")
    wait_until(is_healthy)

    plugin(cluster, "pause", "--for=5m", "--reason=drill", user=admin)
    role = f"{cluster.namespace}-proxy"
    cluster.kubectl("create", "clusterrole", role, "--verb=get", "--resource=nodes/proxy")
    cluster.cleanup.callback(cluster.kubectl, "delete", "clusterrole", role)
    give_role(cluster, "scraper", role, "get nodes --subresource=proxy", everywhere=True)
    # The harness applies the chart again only if it sees that a Deployment has changed.
    installation.kubectl(
        "annotate", "--overwrite", "deployment/podshed-recorder", f"test={cluster.namespace}"
    )
    installation.kubectl("delete", "validatingadmissionpolicybinding", "podshed-marks")
    nowhere = '[{"op": "replace", "path": "/webhooks/0/clientConfig/service/path", "value": "/nowhere"}]'
    installation.kubectl("patch", "validatingwebhookconfiguration", "podshed", "--type=json", "-p", nowhere)

    def is_broken():
        found = findings(cluster)
        expected = dict.fromkeys(("webhook", "admission-policies"), "failed")
        expected |= {"pause": "warning", "nodes-proxy": "warning", "callers": "warning", "certificate": "ok"}
        assert expected.items() <= results(found).items(), found
        return found

    found = wait_until(is_broken)
    assert f"paused by {admin}" in found["pause"]["message"]
    assert f"User scraper ({role})" in found["nodes-proxy"]["message"]
    assert "podshed-marks" in found["admission-policies"]["message"]
    assert plugin(cluster, "doctor", user=doctor, check=False).returncode == 1
    assert plugin(cluster, "resume", user=admin).stdout == "Evictions are resumed.\n"

    installation.upgrade(wait=False)  # the fix that was named
    wait_until(lambda: plugin(cluster, "doctor", user=doctor))
