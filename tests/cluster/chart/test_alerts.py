"""The shipped alerts, as Prometheus's own promtool evaluates them."""

import json

import pytest
import yaml

from tests.cluster.chart.rendering import CHART
from tests.cluster.harness import run

ALERTS = CHART / "alerts.yaml"
CERTIFICATE = 'podshed_certificate_expiry_timestamp_seconds{secret="podshed-tls"}'
FAILED_OPEN = 'apiserver_admission_webhook_fail_open_count{{name="{}",type="validating"}}'
ENTERED = 'podshed_last_entry_timestamp_seconds{pod_namespace="prod"}'
DAY = 86400


def steady(value):
    return f"{value}+0x120"


RISING, ONCE, GONE = "0+1x120", "0 0 1+0x118", "1 stale"
# One sample a minute. Routine waits and accepted records are no trouble.
HEALTHY = {
    CERTIFICATE: steady(30 * DAY),
    'podshed_leader{pod="a"}': steady(1),
    'podshed_leader{pod="b"}': steady(0),
    "podshed_failing_watches": steady(0),
    "podshed_policy_valid": steady(1),
    'podshed_admissions_total{result="recorded"}': RISING,
    'podshed_audit_requests_total{code="200"}': RISING,
    'podshed_kubelet_reads_total{result="ok"}': RISING,
    'podshed_blocked_pods{source="session",cause="kept"}': steady(3),
    'podshed_blocked_pods{source="keystone",cause="hold"}': steady(1),
    'podshed_overdue_seconds{cause="hold"}': "0+60x120",
    "podshed_keystone_braked_total": ONCE,
    "podshed_deferred_sessions": "0 1 1 0+0x117",
    'podshed_record_writes_total{result="ok"}': RISING,
    'podshed_record_writes_total{result="failed"}': ONCE,
    'podshed_notifications_total{receiver="chat",result="sent"}': RISING,
    'podshed_receiver_failing{receiver="chat"}': "0 1 1 0+0x117",
    FAILED_OPEN.format("other.example"): RISING,
}
# A series, its values, a minute at which it is too early to alert, and one at which it is time.
TROUBLE = {
    "PodshedRecorderDown": (CERTIFICATE, f"{30 * DAY} stale", 3, 8),
    "PodshedNoLeader": ('podshed_leader{pod="a"}', GONE, 3, 8),
    "PodshedWatchFailing": ("podshed_failing_watches", steady(1), 5, 12),
    "PodshedSessionNotRecorded": ('podshed_admissions_total{result="failed"}', ONCE, 1, 3),
    "PodshedSessionsDeferred": ("podshed_deferred_sessions", steady(1), 5, 12),
    "PodshedWebhookMissed": (FAILED_OPEN.format("sessions.podshed.dev"), "_ _ 1+0x118", 1, 3),
    "PodshedWebhookCallerRefused": ('podshed_webhook_callers_refused_total{lacking="key"}', ONCE, 1, 3),
    "PodshedAuditRecordsRefused": ('podshed_audit_requests_total{code="401"}', RISING, 10, 18),
    "PodshedCertificateExpiring": (CERTIFICATE, steady(6 * DAY), 30, 65),
    "PodshedPolicyRefused": ("podshed_policy_valid", steady(0), 2, 7),
    "PodshedKubeletUnreadable": ('podshed_kubelet_reads_total{result="failed"}', RISING, 20, 35),
    "PodshedEvictionBlocked": ('podshed_blocked_pods{source="taint",cause="budget"}', steady(1), 30, 65),
    "PodshedPodOverdue": ('podshed_overdue_seconds{cause="session"}', f"{DAY - 600}+60x120", 9, 12),
    "PodshedKeystoneBlocked": ('podshed_blocked_pods{source="keystone",cause="budget"}', steady(1), 0, 2),
    "PodshedKeystoneKeepsFailing": ("podshed_keystone_braked_total", RISING, 1, 5),
    "PodshedFinishWithMissed": ("podshed_finish_with_missed_total", ONCE, 1, 3),
    "PodshedPodEntered": (ENTERED, "_ _ _ 170+0x100", 2, 3),
    "PodshedRecordsNotWritten": ('podshed_record_writes_total{result="failed"}', RISING, 8, 13),
    "PodshedEvictedWithoutRecord": ("podshed_unrecorded_evictions_total", ONCE, 1, 3),
    "PodshedReceiverFailing": ('podshed_receiver_failing{receiver="chat"}', steady(1), 10, 17),
    "PodshedNotificationsDropped": (
        'podshed_notifications_total{receiver="chat",result="dropped"}',
        ONCE,
        1,
        3,
    ),
}


def evaluate(folder, series, firing_at):
    expectations = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for minute, names in firing_at.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": expectations}
    (folder / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    return run("promtool", "test", "rules", folder / "test.json").stdout


def test_a_healthy_installation_raises_no_alert(tmp_path):
    assert "SUCCESS" in evaluate(tmp_path, HEALTHY, {minute: [] for minute in (3, 20, 100)})


@pytest.mark.parametrize(
    "rule", yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"], ids=lambda r: r["alert"]
)
def test_an_alert_fires_alone_and_only_once_its_trouble_has_lasted(rule, tmp_path):
    name, values, too_early, in_time = TROUBLE[rule["alert"]]
    assert "SUCCESS" in evaluate(
        tmp_path, HEALTHY | {name: values}, {too_early: [], in_time: [rule["alert"]]}
    )


def test_the_alert_for_missed_execs_ends_and_fires_again_at_the_next(tmp_path):
    series = HEALTHY | {FAILED_OPEN.format("system.sessions.podshed.dev"): "_ 1+0x40 2+0x70"}
    assert "SUCCESS" in evaluate(tmp_path, series, {30: [], 45: ["PodshedWebhookMissed"], 70: []})


def test_an_entry_is_alerted_on_for_ten_minutes_though_its_recorder_has_gone(tmp_path):
    series = HEALTHY | {ENTERED: "_ _ _ 170 stale"}
    assert "SUCCESS" in evaluate(tmp_path, series, {11: ["PodshedPodEntered"], 14: []})
