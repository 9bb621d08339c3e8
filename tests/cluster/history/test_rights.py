"""Who may read and write PodRecords."""

import json

import pytest

from tests.cluster.eviction.steps import name, taint
from tests.cluster.harness import wait_until
from tests.cluster.history.steps import idle_pod, record_of
from tests.cluster.plugin.driving import give_role, plugin, plugin_json

pytestmark = pytest.mark.usefixtures("module_podshed")


@pytest.fixture
def record(cluster):
    pod = idle_pod(cluster)
    taint(cluster, pod, value="mark")
    record_of(cluster, pod, events=1)
    return cluster.list("podrecords")[0]


def test_a_viewer_reads_the_records_of_their_namespace_alone(cluster, record):
    give_role(cluster, "auditor", "view", "list podrecords")
    assert [each["name"] for each in plugin_json(cluster, "history", user="auditor")["records"]] == [
        name(record)
    ]
    assert "podshed-history" in plugin(cluster.new_namespace(), "history", user="auditor", check=False).stderr


@pytest.mark.parametrize("role", ["edit", "admin", "cluster-admin"])
def test_no_role_in_a_namespace_changes_forges_or_deletes_a_record(cluster, record, role):
    give_role(cluster, "tenant", role, "list podrecords")
    forged = json.dumps(record | {"metadata": {"name": "forged"}})
    attempts = [
        cluster.patch("podrecord", record, {"spec": {"users": ["other"]}}, user="tenant", check=False),
        cluster.kubectl("create", "--filename=-", stdin=forged, user="tenant", check=False),
        cluster.kubectl("delete", "podrecord", name(record), user="tenant", check=False),
        cluster.kubectl(
            "delete",
            f"--raw=/apis/podshed.dev/v1alpha1/namespaces/{cluster.namespace}/podrecords",
            user="tenant",
            check=False,
        ),
    ]
    assert all("Forbidden" in each.stderr for each in attempts), attempts
    assert [each["spec"] for each in cluster.list("podrecords")] == [record["spec"]]


def test_the_records_go_with_their_namespace_and_do_not_hold_it_up(cluster, record):
    cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
    wait_until(lambda: cluster.get("namespace", cluster.namespace) is None, timeout=180)
