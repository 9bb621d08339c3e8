from datetime import datetime

import pytest

from tests.cluster.eviction.steps import (
    hold,
    in_time,
    log_lines,
    mark,
    name,
    pending,
    state,
    stay,
    taint,
    under_rule,
    wait_blocked,
)
from tests.cluster.harness import annotations, build, wait_until
from tests.cluster.harness.node import evictions

pytestmark = pytest.mark.usefixtures("podshed")

IDLE = build.unscheduled()
UNSAFE = build.annotated({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
TAINTED = build.labelled({"podshed.dev/taint": "evict"})


def test_a_label_is_enough_and_the_reason_reaches_event_log_and_eviction(cluster, podshed):
    [pod] = pending(cluster, build.deployment("web", IDLE))
    check = {"expression": "object.metadata.annotations['podshed.dev/reason'].contains('CVE-1')"}
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/eviction"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": cluster.namespace}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [check],
    }
    binding = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    cluster.apply(
        {**head, "kind": "ValidatingAdmissionPolicy", "spec": policy},
        {**head, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    kinds = "validatingadmissionpolicy,validatingadmissionpolicybinding"
    cluster.cleanup.callback(cluster.kubectl, "delete", kinds, cluster.namespace)
    wait_until(lambda: cluster.evict(pod, dry_run=True, check=False).returncode)

    taint(cluster, pod)
    wait_blocked(cluster, pod, "the API server refused the eviction")
    cluster.kubectl("annotate", "pod", name(pod), "podshed.dev/reason=CVE-1 \x1b[31mred\nline")
    cluster.wait_evicted(pod)

    for about in (pod, "web", pod["metadata"]["ownerReferences"][0]["name"]):
        [event] = wait_until(lambda about=about: cluster.events(about, "Evicted"))
        assert event["message"].endswith(r"tainted: CVE-1 \x1b[31mred\nline")
    [line] = [line for line in log_lines(podshed, "evicter", pod) if line["event"] == "pod evicted"]
    assert (line["owner"], line["source"]) == ("Deployment/web", "taint")
    assert podshed.metric("evicter", "podshed_evictions_total", source="taint") >= 1


def test_pods_that_must_stay_are_marked_and_kept_with_the_reason(cluster):
    cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "operator"}})
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "operator", "controller": True}
    owner["uid"] = cluster.get("configmap", "operator")["metadata"]["uid"]
    mirror = build.annotated({"kubernetes.io/config.mirror": "x"}), build.spec(nodeName="elsewhere")
    workloads = {
        "nothing would replace it": build.pod("bare", IDLE),
        "policy.keep has job": build.job("batch", IDLE),
        "policy.keep has stateful": build.stateful_set("db", IDLE, under_rule("keep-stateful")),
        "policy.keep has custom": build.pod(
            "custom", IDLE, lambda p: p["metadata"].update(ownerReferences=[owner])
        ),
        "policy.keep has do-not-disrupt": build.deployment(
            "calm", IDLE, build.annotated({"karpenter.sh/do-not-disrupt": "true"})
        ),
        "policy.keep has safe-to-evict": build.deployment("shy", IDLE, UNSAFE, under_rule("keep-unsafe")),
        "system-critical": build.deployment(
            "dns", IDLE, under_rule("keep-nothing"), build.spec(priorityClassName="system-cluster-critical")
        ),
        "dry run": build.deployment("trial", IDLE, under_rule("dry")),
        "static pod": build.pod("static", *mirror, under_rule("keep-nothing")),
    }
    pods = {words: pending(cluster, workload)[0] for words, workload in workloads.items()}
    taint(cluster, *pods.values())
    for words, pod in reversed(pods.items()):  # the static one first: a pod on no real node is soon collected
        wait_blocked(cluster, pod, words)
    del pods["static pod"]
    stay(cluster, *pods.values())
    assert not evictions(cluster.namespace)
    assert cluster.events(pods["dry run"], "DryRun")


def test_a_rule_can_shorten_the_list_of_kept_kinds(cluster):
    [pod] = pending(cluster, build.pod("bare", IDLE, under_rule("keep-nothing")))
    taint(cluster, pod)
    cluster.wait_evicted(pod)
    wait_until(lambda: name(pod) in evictions(cluster.namespace))


def test_by_default_safe_to_evict_keeps_no_pod(cluster):
    [pod] = pending(cluster, build.deployment("shy", IDLE, UNSAFE))
    taint(cluster, pod)
    cluster.wait_evicted(pod)


def test_do_not_disrupt_with_a_duration_keeps_the_pod_that_long(cluster):
    [pod] = pending(
        cluster, build.deployment("calm", IDLE, build.annotated({"karpenter.sh/do-not-disrupt": "15s"}))
    )
    taint(cluster, pod)
    cluster.wait_evicted(pod)
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    assert (wait_until(lambda: evictions(cluster.namespace))[name(pod)] - created).total_seconds() >= 15


def test_a_monitors_sessions_each_get_their_events_and_do_not_put_off_a_taint(cluster):
    [pod] = cluster.start(build.deployment("web", under_rule("patient")))
    taint(cluster, pod)
    due = wait_until(lambda: mark(cluster, pod, "evict-at"))
    for _ in range(2):
        cluster.exec(pod, "true")
    for reason in ("SessionStarted", "SessionEnded"):
        wait_until(lambda reason=reason: len(cluster.events(pod, reason)) == 2)
    assert wait_until(lambda: mark(cluster, pod, "evict-at")) == due


def test_a_mark_evicts_nothing_and_a_pods_own_grace_period_holds(cluster):
    slow = build.container("main", "sleep 1000"), build.spec(terminationGracePeriodSeconds=45)
    [pod] = cluster.start(build.deployment("slow", *slow, strategy={"type": "Recreate"}))
    taint(cluster, pod, value="mark")
    stay(cluster, pod)
    assert not mark(cluster, pod, "evict-at")
    taint(cluster, pod)
    cluster.wait_evicted(pod)
    assert cluster.get("pod", pod)["metadata"]["deletionGracePeriodSeconds"] == 45


def test_a_template_that_carries_the_taint_causes_no_loop(cluster):
    [pod] = pending(cluster, build.deployment("loop", IDLE, TAINTED))
    wait_blocked(cluster, pod, "the taint comes from the pod template of Deployment loop")
    stay(cluster, pod)

    cluster.kubectl("annotate", "pod", name(pod), "podshed.dev/reason=this very pod")
    cluster.wait_evicted(pod)
    [successor] = wait_until(lambda: cluster.list("pods"))
    wait_blocked(cluster, successor, "pod template")


def test_a_hold_set_before_the_taint_keeps_the_pod_until_it_is_released(cluster):
    [pod] = pending(cluster, build.deployment("held", IDLE))
    hold(cluster, pod, until := in_time(hours=1))
    taint(cluster, pod)
    wait_blocked(cluster, pod, f"held by oncall until {until}: forensics")
    assert mark(cluster, pod, "evict-at") == until
    stay(cluster, pod)
    notes = (f"podshed.dev/hold-{key}-" for key in ("until", "by", "reason"))
    cluster.kubectl("annotate", "pod", name(pod), *notes, user="oncall")
    cluster.wait_evicted(pod)


def test_a_hold_lasts_no_longer_than_max_hold(cluster):
    [pod] = pending(cluster, build.deployment("held", IDLE, under_rule("short")))
    hold(cluster, pod, "2999-01-01T00:00:00Z")
    taint(cluster, pod)
    cluster.wait_evicted(pod)
    [held] = wait_until(lambda: cluster.events(pod, "Held"))
    assert "cut to policy.maxHold, 8s" in held["message"]
    until = datetime.fromisoformat(held["message"].split(" until ")[1].split()[0])
    assert wait_until(lambda: evictions(cluster.namespace))[name(pod)] >= until


def test_marks_in_a_template_are_no_way_out(cluster):
    planted = {
        "podshed.dev/hold-until": "2999-01-01T00:00:00Z",
        "podshed.dev/hold-by": "somebody else",
        "podshed.dev/evict-at": "2999-01-01T00:00:00Z",
        "podshed.dev/state": '{"podUID": "guess", "taintSeen": "2999-01-01T00:00:00Z"}',
    }
    [pod] = pending(cluster, build.deployment("sly", IDLE, build.annotated(planted)))
    taint(cluster, pod)
    cluster.wait_evicted(pod)


def test_edits_after_the_mark_are_no_way_out(cluster):
    [loosed] = pending(cluster, build.deployment("loosed", IDLE))
    [calmed] = pending(cluster, build.deployment("calmed", IDLE, under_rule("short")))
    taint(cluster, loosed, calmed, value="mark")
    wait_until(lambda: state(cluster, loosed) and state(cluster, calmed))
    cluster.kubectl("label", "pod", name(loosed), "app-")
    wait_until(lambda: "ownerReferences" not in cluster.current(loosed)["metadata"])
    cluster.kubectl("annotate", "pod", name(calmed), "karpenter.sh/do-not-disrupt=true")
    taint(cluster, loosed, calmed)
    cluster.wait_evicted(loosed)
    cluster.wait_evicted(calmed)
    assert wait_until(lambda: cluster.events(calmed, "Held"))


def test_a_pod_that_loses_its_taint_loses_the_rest(cluster):
    [pod] = pending(cluster, build.pod("bare", IDLE))
    before = annotations(pod)
    taint(cluster, pod)
    wait_blocked(cluster, pod, "policy.keep")
    cluster.kubectl("label", "pod", name(pod), "podshed.dev/taint-")
    wait_until(lambda: annotations(cluster.current(pod)) == before)
