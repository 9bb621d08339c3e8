"""The webhooks as the API server calls them, and the examples."""

import json
from pathlib import Path

import pytest

from tests.cluster.harness import BUSYBOX, build, wait_until
from tests.cluster.keystone.guards import FINISH_WITH, KEYSTONE, guard, logs, outcome, said
from tests.cluster.keystone.injector import admitted

pytestmark = pytest.mark.usefixtures("podshed")

EXAMPLES = Path(__file__).parents[3] / "examples" / "keystone"
FINISHES = build.labelled({FINISH_WITH: "main"})


def example(name):
    return (EXAMPLES / name).read_text().replace("busybox:1.37", BUSYBOX)


def names(pod, key):
    return [container["name"] for container in pod["spec"].get(key, [])]


def warnings(cluster, *manifests):
    text = "".join(f"---\n{json.dumps(manifest)}\n" for manifest in manifests)
    return cluster.kubectl("apply", "--dry-run=server", "--filename=-", stdin=text).stderr.splitlines()


def cron_job(name, *modifiers):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": build.job(name, *modifiers)["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize("first", [True, False], ids=["injector first", "podshed first"])
def test_an_injected_proxy_becomes_a_sidecar_and_a_probe_through_it_does_not_deadlock(cluster, mesh, first):
    mesh(first=first)
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 600}
    cluster.apply(
        build.job(
            "meshed",
            FINISHES,
            build.container("main", "echo done"),
            build.container("cache", startupProbe=probe),
            build.container("one", "true", init=True),
            build.container("two", "true", init=True),
            backoffLimit=0,
        )
    )

    assert outcome(cluster, "meshed") == "Complete"
    (pod,) = cluster.list("pods")
    assert names(pod, "containers") == ["main"]
    assert names(pod, "initContainers") == ["one", "two", "mesh-init", "cache", "mesh-proxy"]
    assert logs(cluster, pod, "main") == "done\n"


def test_only_labelled_pods_that_run_to_completion_are_changed_and_only_once(cluster):
    proxy, never = build.container("proxy"), build.spec(restartPolicy="Never")
    for pod in (
        build.pod("unlabelled", proxy, never),
        build.pod("always", proxy, FINISHES),
        build.pod("misnamed", proxy, never, build.labelled({FINISH_WITH: "mian"})),
    ):
        assert names(admitted(cluster, pod), "containers") == ["main", "proxy"]

    once = admitted(cluster, build.pod("task", proxy, never, FINISHES))
    twice = admitted(cluster, once)

    assert names(once, "initContainers") == ["proxy"]
    assert twice["spec"] == once["spec"]


def test_a_mistake_gives_a_warning_when_any_kind_of_workload_is_applied(cluster):
    kinds = (build.pod, build.deployment, build.stateful_set, build.daemon_set, build.job, cron_job)
    wrong = [
        make(f"w{number}", build.labelled({KEYSTONE: f"typo{number}"})) for number, make in enumerate(kinds)
    ]

    said = warnings(cluster, *wrong)

    assert len(said) == len(kinds)
    for number, line in enumerate(said):
        assert line.startswith(f'Warning: podshed: label {KEYSTONE} names "typo{number}"')
    assert warnings(cluster, *(make("right", guard(codes="1,2")) for make in kinds)) == []


def test_each_mistake_has_its_own_warning_also_on_an_update(cluster):
    cluster.apply(build.deployment("updated", replicas=0))
    misplaced = build.deployment("misplaced")
    misplaced["metadata"]["labels"] = {KEYSTONE: "main"}

    said = warnings(
        cluster,
        build.deployment("updated", guard(codes="4x\x1b[2J"), replicas=0),
        build.deployment("unlabelled", build.annotated({"keystone.podshed.dev/main": "42"})),
        build.deployment("always", FINISHES),
        cron_job("misnamed", build.labelled({FINISH_WITH: "mian"})),
        misplaced,
    )

    expected = ['can\'t read "4x\\x1b[2J"', "without the label", "restartPolicy Always", '"mian"', "template"]
    assert [words in line for words, line in zip(expected, said, strict=True)] == [True] * 5, said


def test_the_guard_example_replaces_a_pod_whose_volume_was_tampered_with(cluster):
    assert cluster.apply(example("guard.yaml")).stderr == ""
    (pod,) = cluster.ready_pods("guarded")

    shell = cluster.open_session(pod, container="web")
    shell.process.stdin.write(b"echo defaced > /site/index.html\n")
    shell.process.stdin.flush()

    (replacement,) = cluster.ready_pods("guarded", other_than=[pod])
    assert "container guard exited with code 42" in said(cluster, "guarded", "Evicted")
    assert cluster.exec(replacement, "cat", "/site/index.html", container="web").stdout == "hello\n"


def test_the_cron_job_example_completes_in_a_mesh(cluster, mesh):
    mesh()
    assert cluster.apply(example("meshed-cronjob.yaml")).stderr == ""
    cluster.patch("cronjob", "report", {"spec": {"suspend": True}})

    cluster.kubectl("create", "job", "report-now", "--from=cronjob/report")

    assert outcome(cluster, "report-now") == "Complete"
    (pod,) = cluster.list("pods", "job-name=report-now")
    assert "report sent" in logs(cluster, pod, "report")
    wait_until(lambda: "proxy stopped" in logs(cluster, pod, "db-proxy"))
    assert names(pod, "initContainers") == ["mesh-init", "db-proxy", "mesh-proxy"]
