"""What AKS and EKS do to an installation, or ask of it, as their documentation has it."""

import json

import yaml

from tests.cluster.harness import build, name_of, run, sessions, wait_until
from tests.cluster.plugin.driving import findings, plugin, reports

KINDS = "validatingwebhookconfiguration", "mutatingwebhookconfiguration"
AKS_TERMS = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]


def set_selectors(installation, terms):
    """As AKS's admissions enforcer does, under its own name."""
    for kind in KINDS:
        hooks = installation.get(kind, "podshed")["webhooks"]
        patch = [
            {
                "op": "add",
                "path": f"/webhooks/{number}/namespaceSelector",
                "value": {"matchExpressions": terms},
            }
            for number in range(len(hooks))
        ]
        words = ("--type=json", "--field-manager=admissionsenforcer", "-p", json.dumps(patch))
        installation.kubectl("patch", kind, "podshed", *words)


def webhooks(installation):
    return [hook for kind in KINDS for hook in installation.get(kind, "podshed")["webhooks"]]


def has_aks_terms(installation):
    return all(
        hook["namespaceSelector"] == {"matchExpressions": AKS_TERMS} for hook in webhooks(installation)
    )


def test_nothing_fights_the_terms_that_aks_adds_and_doctor_names_what_they_hide(cluster, installation):
    system = cluster.new_namespace()
    system.kubectl("label", "namespace", system.namespace, "kubernetes.azure.com/managedby=aks")
    [pod], _ = cluster.start(build.pod("web")), system.start(build.pod("hidden"))
    cluster.cleanup.callback(set_selectors, installation, [])
    set_selectors(installation, AKS_TERMS)

    values = {"namespaces": [cluster.namespace, system.namespace], "recorder": {"webhookKey": "k" * 20}}
    installation.upgrade(values)
    assert has_aks_terms(installation)

    # Argo CD's diff is that of an apply, on the client or on the server.
    template = ["helm", "template", "podshed", installation.chart, "-n", "podshed", *installation.value_flags]
    only = ("--show-only=templates/recorder/webhooks.yaml", "--values=-")
    manifests = run(*template, *only, stdin=json.dumps(values)).stdout
    for how in ([], ["--server-side", "--field-manager=argocd-controller"]):
        diff = run("kubectl", "diff", *how, "--filename=-", stdin=manifests, check=False)
        assert (diff.stdout, diff.returncode) == ("", 0), diff.stderr

    no_bundle = '[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]'
    installation.kubectl("patch", KINDS[0], "podshed", "--type=json", "-p", no_bundle)
    wait_until(lambda: all("caBundle" in hook["clientConfig"] for hook in webhooks(installation)))
    assert has_aks_terms(installation)

    wait_until(lambda: cluster.exec(pod, "true") and sessions(cluster.current(pod)))
    found = findings(cluster)
    assert "2 listed namespaces" in found["webhook"]["message"]
    assert found["marking"]["result"] == "warning"
    assert f"did not answer in {system.namespace}, so" in found["marking"]["message"]


def test_the_person_behind_a_shared_role_is_recorded_and_their_key_is_not(cluster, podshed):
    [pod] = cluster.start(build.deployment("web"))
    cluster.allow_exec("admins")
    cluster.allow("admins", ["patch"], ["pods"])
    extra = {
        "sessionName": ["ann@example.com"],
        "arn": ["arn:aws:sts::111122223333:assumed-role/Admins/ann@example.com"],
        "accessKeyId": ["ASIAEXAMPLEKEY"],
    }
    path = cluster.kubeconfig()
    config = yaml.safe_load(path.read_text())
    config["users"][0]["user"] |= {"as": "admins", "as-user-extra": extra}
    path.write_text(json.dumps(config))
    plugin(cluster, "hold", name_of(pod), "--for=1h", "--reason=to be looked at")
    run("kubectl", "exec", name_of(pod), "--", "true", env={"KUBECONFIG": path})

    kept = {"sessionName": "ann@example.com", "arn": extra["arn"][0]}
    [session] = sessions(cluster.current(pod)).values()
    assert (session["user"], session["userExtra"]) == ("admins", kept)
    assert reports(cluster)[name_of(pod)]["sessions"][0]["userExtra"] == kept
    assert "admins (ann@example.com)" in plugin(cluster, "status").stdout
    plugin(cluster, "done", name_of(pod), user="admins")
    plugin(cluster, "release", name_of(pod))
    [evicted] = wait_until(lambda: cluster.events(pod, "Evicted"))
    assert "entered by admins (ann@example.com)" in evicted["message"]
    assert "ASIAEXAMPLEKEY" not in json.dumps([cluster.events(), podshed.logs("recorder")])
