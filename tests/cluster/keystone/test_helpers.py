"""`finish-with` beside containers that don't stay up until the worker starts."""

import base64
import json
import shutil

import pytest

from tests.cluster.harness import build, run, wait_until
from tests.cluster.keystone.guards import FINISH_WITH, logs, outcome, said, status_of
from tests.unit.render.apps import PROJECT, pipeline, rendered, write

pytestmark = pytest.mark.usefixtures("podshed")

EXCEPT = "podshed.dev/finish-with-except"
HOOK = {"postStart": {"exec": {"command": ["sleep", "90"]}}}
EXAMPLE = PROJECT / "examples/keystone/third-party-chart"


def job(name, *modifiers, work="echo worked"):
    first = build.labelled({FINISH_WITH: "main"}), build.container("main", work)
    return build.job(name, *first, *modifiers, build.container("proxy"), backoffLimit=0)


def only_pod(cluster, name):
    [pod] = wait_until(lambda: cluster.list("pods", f"app={name}"))
    return pod


def test_the_worker_runs_although_a_shell_command_exits_at_once(cluster):
    cluster.apply(*(job(f"exit-{code}", build.container("agent", f"exit {code}")) for code in (0, 1)))
    for name in ("exit-0", "exit-1"):
        assert outcome(cluster, name) == "Complete"
        assert "worked" in logs(cluster, only_pod(cluster, name), "main")


def test_a_container_that_is_named_or_known_runs_once_and_its_result_counts(cluster):
    named = build.annotated({EXCEPT: "agent"})
    config = {"name": "VAULT_CONFIG", "value": base64.b64encode(b'{"exit_after_auth": true}').decode()}
    cluster.apply(
        job("named", named, build.container("agent", command=["true"])),
        job("failing", named, build.container("agent", command=["false"])),
        job("known", build.container("vault-agent", "true", env=[config])),
    )
    for name, result in {"named": "Complete", "failing": "Failed", "known": "Complete"}.items():
        assert outcome(cluster, name) == result
        pod = only_pod(cluster, name)
        assert [each["restartCount"] for each in pod["status"]["containerStatuses"]] == [0, 0]
        assert "worked" in logs(cluster, pod, "main")
        assert cluster.events(pod, "FinishWithMissed") == []


def test_a_worker_that_is_held_up_is_reported_with_the_container_and_the_way_out(cluster):
    causes = {
        "broken": ({"command": ["/absent"]}, "container agent, which "),
        "unpullable": ({"image": f"{build.BUSYBOX}-absent"}, "container agent, which can't start"),
        "hooked": ({"lifecycle": HOOK}, "its postStart hook hasn't returned"),
    }
    cluster.apply(*(job(name, build.container("agent", **fields)) for name, (fields, _) in causes.items()))
    for name, (_, words) in causes.items():
        message = said(cluster, name, "FinishWithHeldUp")
        assert words in message
        assert f"add agent to the pod template's annotation {EXCEPT}" in message
        assert not status_of(only_pod(cluster, name), "main")["state"].keys() - {"waiting"}
    status = run("kubectl", "podshed", "status", "-n", cluster.namespace).stdout
    assert "main is held up by container agent" in " ".join(status.split())
    assert {event["type"] for event in cluster.events("hooked", "FinishWithHeldUp")} == {"Warning"}


def test_a_helper_that_is_run_again_is_reported(cluster):
    cluster.apply(job("again", build.container("agent", "true"), work=build.IDLE))
    assert "container agent has succeeded, but is run again" in said(cluster, "again", "FinishWithRerun")


def test_the_example_labels_a_chart_that_has_no_value_for_it(cluster, tmp_path):
    plain = build.job("shop-migrate", build.container("main", "true"), build.container("proxy"))
    plain["spec"]["template"].pop("metadata")
    files = {
        "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "chart/templates/job.yaml": json.dumps(plain).replace("shop-", "{{ .Release.Name }}-"),
        "podshed.yaml": pipeline({"helm": {"chart": "chart", "release": "piped"}}, {"kustomize": {}}),
    }
    shutil.copy(EXAMPLE / "kustomization.yaml", write(tmp_path, files))
    cluster.apply(rendered(tmp_path))
    jobs = ["piped-migrate"]
    if run("helm", "version", "--short").stdout.startswith("v3"):  # Helm 4 takes only a plugin's name.
        flags = f"--namespace={cluster.namespace}", f"--post-renderer={EXAMPLE / 'post-render'}"
        run("helm", "install", "installed", tmp_path / "chart", *flags)
        jobs.append("installed-migrate")
    assert [outcome(cluster, name) for name in jobs] == ["Complete"] * len(jobs)
