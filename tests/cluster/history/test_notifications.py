"""One installation with three receivers: a SIEM, a chat, and one whose Secret nobody has made."""

import json

import pytest

from tests.cluster.eviction.steps import PLAIN, name, pending, taint
from tests.cluster.harness import build, holds_for, wait_until
from tests.cluster.history import prometheus
from tests.cluster.history.receivers import receiving
from tests.cluster.history.steps import idle_pod, knock, record_of, records, records_refused, story
from tests.cluster.plugin.driving import findings, give_role, plugin


@pytest.fixture(scope="module")
def receivers(module_installation):
    with receiving(module_installation, "siem") as siem, receiving(module_installation, "chat") as chat:
        notify = [
            {
                "secretName": "absent",
                "format": "cloudevents",
                "events": ["entered"],
                "namespaces": ["*-lost"],
            },
            {"secretName": "siem", "format": "cloudevents", "cluster": "dev"},
            {
                "secretName": "chat",
                "format": "slack",
                "events": ["entered", "tainted"],
                "namespaces": ["*-prod"],
            },
        ]
        module_installation.upgrade(
            {"notify": notify, "monitoring": {"enteredNamespaces": ["test-????????"]}}
        )
        yield siem, chat


@pytest.fixture
def siem(receivers):
    receivers[0].status = 200
    return receivers[0]


@pytest.fixture
def chat(receivers):
    return receivers[1]


def test_a_pods_life_arrives_as_cloud_events_and_fills_the_dashboard(cluster, module_installation, siem):
    with prometheus.scraping(module_installation) as query:
        [pod] = cluster.start(PLAIN)
        cluster.apply(build.budget("web", minAvailable=1))
        with cluster.open_session(pod) as shell:
            shell.send("touch /patched")
            plugin(cluster, "hold", name(pod), "--for=1h", "--reason=heap dump")
            plugin(cluster, "taint", name(pod), "--reason=CVE")
        plugin(cluster, "release", name(pod))
        wait_until(lambda: "blocked" in siem.types(cluster))
        wait_until(lambda: query("podshed_overdue_seconds"))
        cluster.kubectl("delete", "poddisruptionbudget", "web")
        wait_until(lambda: "evicted" in siem.types(cluster))
        prometheus.assert_the_dashboard_is_filled(query)

    assert siem.types(cluster) == ["entered", "held", "tainted", "left", "blocked", "evicted"]
    events = siem.events(cluster)
    assert {(each.get_source(), each.get_subject(), each.get_specversion()) for each in events} == {
        ("/podshed/dev", f"{cluster.namespace}/{name(pod)}", "1.0")
    }
    assert len({each.get_id() for each in events}) == len(events)
    assert events[0].get_data()["session"]["user"] == "admin"
    assert "/patched" in events[-1].get_data()["record"]["changes"][0]["files"]


def test_the_chat_hears_of_its_namespaces_as_text_whatever_another_receiver_does(
    cluster, module_installation, siem, chat
):
    prod, lost = (cluster.new_namespace(f"{cluster.namespace}-{suffix}") for suffix in ("prod", "lost"))
    siem.status = 500
    prod.allow_exec("<!channel>")
    for place in (cluster, lost):
        knock(place, idle_pod(place))
    knock(prod, idle_pod(prod), user="<!channel>")
    [text] = wait_until(chat.texts)
    assert text.startswith(f"&lt;!channel&gt; entered {prod.namespace}/web: exec sh in container main [")

    [pod] = pending(lost, build.deployment("due", build.unscheduled()))
    taint(lost, pod)
    lost.wait_evicted(pod)
    for receiver in ("absent", "siem"):
        assert module_installation.metric("evicter", "podshed_receiver_failing", receiver=receiver) == 1
    named = {each.labels.get("pod_namespace") for each in module_installation.metrics("recorder")}
    assert named & {cluster.namespace, prod.namespace, lost.namespace} == {cluster.namespace}
    logs = module_installation.logs("evicter")
    assert "its Secret is missing" in logs
    assert "s3cr3t" not in logs + json.dumps([module_installation.list("pods"), prod.list("podrecords")])


def test_what_a_receiver_refused_comes_from_the_next_leader_under_the_same_id(
    cluster, module_installation, siem
):
    wait_until(
        lambda: not module_installation.metric("evicter", "podshed_notifications_waiting", receiver="siem")
    )
    pod = idle_pod(cluster)
    taint(cluster, pod, value="mark")
    wait_until(lambda: siem.types(cluster) == ["tainted"])
    wait_until(lambda: not cluster.list("podrecords")[0]["progress"].get("unsent"))
    siem.status = 429
    plugin(cluster, "clear", "web")
    [refused, *_] = wait_until(lambda: siem.events(cluster, siem.refused))

    leader = module_installation.leader()
    module_installation.kill(leader)
    siem.status = 200

    wait_until(lambda: "cleared" in siem.types(cluster))
    assert siem.types(cluster) == ["tainted", "cleared"]
    assert siem.events(cluster)[-1].get_id() == refused.get_id()
    assert story(record_of(cluster, pod, fate="cleared")) == [
        ("tainted", "admin", "admission"),
        ("cleared", "admin", "admission"),
    ]


def test_without_records_an_eviction_waits_ten_seconds_and_then_goes_on_with_a_warning(
    cluster, module_installation, siem
):
    [pod] = pending(cluster, build.deployment("web", build.unscheduled()))
    with records_refused(cluster):
        taint(cluster, pod)
        holds_for(6, lambda: cluster.current(pod))
        cluster.wait_evicted(pod)
        [event] = wait_until(lambda: cluster.events(pod, "RecordNotWritten"))
        assert (event["type"], "no records here" in event["message"]) == ("Warning", True)
        assert module_installation.metric("evicter", "podshed_unrecorded_evictions_total") == 1
        assert findings(cluster)["history"]["result"] == "warning"
        wait_until(lambda: "evicted" in siem.types(cluster))
        assert not records(cluster)
    assert story(record_of(cluster, pod, fate="evicted")) == [
        ("tainted", "", "unknown"),
        ("evicted", "", "podshed"),
    ]
    assert siem.types(cluster) == ["tainted", "evicted"]
    cluster.kubectl("delete", "events", "--all")


def test_a_session_is_told_of_though_its_namespace_is_deleted_at_once(cluster, siem):
    knock(cluster, idle_pod(cluster))
    cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
    wait_until(lambda: siem.types(cluster) == ["entered", "left"])


def test_pausing_and_resuming_are_logged_with_the_person(module_installation, siem):
    home = module_installation
    give_role(home, "oncall", "podshed-admin", "patch configmaps/podshed-state")
    pause = json.dumps({"until": "2099-01-01T00:00:00Z", "by": "framed", "reason": "incident"})
    home.patch("configmap", "podshed-state", {"data": {"pause": pause}}, user="oncall")
    plugin(home, "resume")

    def logged():
        lines = map(json.loads, (home.logs("recorder") + home.logs("evicter")).splitlines())
        found = [
            (each["event"], each["user"], each["attribution"]) for each in lines if "attribution" in each
        ]
        assert sorted(found) == [
            ("evictions paused", "oncall", "admission"),
            ("evictions resumed", "admin", "admission"),
        ]
        return True

    wait_until(logged)
    [paused] = wait_until(lambda: [each for each in siem.events() if each.get_type() == "dev.podshed.paused"])
    assert (paused.get_data()["event"]["by"], paused.get_data()["event"]["reason"]) == ("oncall", "incident")
    wait_until(
        lambda: [each for each in home.events(reason="EvictionsPaused") if "oncall paused" in each["message"]]
    )
