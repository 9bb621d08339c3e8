"""What the real Helm makes of the chart."""

import json
import re
import shutil

import pytest
import yaml

import podshed as package
from podshed.errors import PodshedError
from podshed.kube.podsecurity import NO_MESH_ANNOTATIONS, NO_MESH_LABELS
from podshed.policy.parser import parse_policy
from podshed.policy.rules import Policy
from tests.cluster.chart.rendering import CHART, objects, render, template
from tests.cluster.harness import run

CHAT = {"secretName": "chat", "format": "slack"}
EVERYTHING = {
    "strict": True,
    "namespaces": ["shop", "123"],
    "actions": {"enabled": True},
    "functions": {"enabled": True},
    "argocd": {"enabled": True},
    "audit": {"secretName": "tokens"},
    "notify": [CHAT],
    "certManager": {"enabled": True},
    "networkPolicy": {"enabled": True, "from": [{"ipBlock": {"cidr": "10.0.0.0/24"}}]},
    "monitoring": {"serviceMonitor": True, "alerts": True, "labels": {"release": "prometheus"}},
    "image": {"digest": "sha256:" + "a" * 64, "pullSecrets": ["login"]},
    "nodeSelector": {"pool": "system"},
    "podLabels": {"team": "platform"},
}


@pytest.fixture(scope="module")
def plain():
    return render()


@pytest.fixture(scope="module")
def full():
    return render(EVERYTHING)


def pod_of(rendered, component):
    return rendered["Deployment", f"podshed-{component}"]["spec"]["template"]


def variables_of(rendered, component):
    return {v["name"]: v.get("value") for v in pod_of(rendered, component)["spec"]["containers"][0]["env"]}


def webhooks_of(rendered):
    kinds = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
    return [webhook for kind in kinds for webhook in rendered[kind, "podshed"]["webhooks"]]


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_two_renderings_are_the_same_bytes_and_hold_no_hook(values):
    first = template(values).stdout
    assert first == template(values).stdout
    assert "helm.sh/hook" not in first
    assert "caBundle:" not in first


def test_the_chart_passes_lint_and_has_the_version_of_the_package():
    run("helm", "lint", "--strict", CHART, "--set=image.repository=registry.example/podshed")
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == package.__version__


def test_the_default_policy_is_that_of_the_code_but_for_the_rule_for_velero(plain):
    policy = parse_policy(plain["ConfigMap", "podshed-policy"]["data"]["policy.json"])
    assert [rule.name for rule in policy.rules] == ["velero-hooks"]
    assert policy == Policy(rules=policy.rules)


def test_a_change_of_policy_changes_no_pod(plain):
    rule = {"name": "dôwn: {{ loads }}", "match": {"commands": ["tar cf - **", "sh -c 'ls ** .'"]}}
    changed = render({"policy": {"action": "evict", "linger": "1h30m", "rules": [rule]}})
    assert {key for key in plain if plain[key] != changed[key]} == {("ConfigMap", "podshed-policy")}
    policy = parse_policy(changed["ConfigMap", "podshed-policy"]["data"]["policy.json"])
    assert policy.rules[0].name == rule["name"]


def with_match(**match):
    return {"rules": [{"name": "a", "match": match}]}


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        ({"action": "delete"}, "action"),
        ({"lingre": "5m"}, "lingre"),
        ({"linger": "5 minutes"}, "linger"),
        ({"linger": 300}, "linger"),
        ({"maxHold": "3650d1s"}, "maxHold"),
        ({"keep": ["jobs"]}, "keep"),
        ({"evictionsPerMinute": 0}, "evictionsPerMinute"),
        ({"rules": [{"action": "ignore"}]}, "name"),
        ({"rules": [{"name": "twin"}, {"name": "twin"}]}, "twin"),
        (with_match(user=["oncall"]), "user"),
        (with_match(users=[]), "users"),
        (with_match(kinds=["cp"]), "kinds"),
        (with_match(commands=["sh -c 'ls"]), "commands"),
        (with_match(commands=["tar ** -"]), "commands"),
        (with_match(commands=[" "]), "commands"),
    ],
)
def test_a_policy_that_the_processes_would_refuse_is_refused_by_the_chart(policy, named):
    with pytest.raises(PodshedError):
        parse_policy(json.dumps(policy))
    done = template({"policy": policy}, check=False)
    assert done.returncode != 0
    assert named in done.stderr


def test_a_wrong_value_gets_a_sentence_and_the_schema_has_no_pattern_to_answer_with():
    said = template({"policy": {"rules": [{"name": "a", "linger": "15min"}]}}, check=False).stderr
    assert 'policy.rules[0].linger: "15min" is not a duration such as 90s, 15m or 1h30m' in said
    assert '"pattern"' not in (CHART / "values.schema.json").read_text()


def test_namespaces_are_watched_only_if_a_rule_has_their_labels_and_only_those_that_are_served(plain):
    assert not [name for _, name in plain if name.endswith("-namespaces")]
    rendered = render({"policy": with_match(namespaceLabels={"a": "b"}), "namespaces": ["shop"]})
    [rule] = rendered["ClusterRole", "podshed-recorder-namespaces"]["rules"]
    assert (rule["verbs"], rule["resourceNames"]) == (["list", "watch"], ["shop"])


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({}, "doesn't get its pod replaced"),
        ({"rules": [{"name": "prod", "action": "evict"}]}, "gets its pod replaced under rule prod,"),
        ({"rules": [{"name": "prod", "action": "evict", "dryRun": True}]}, "doesn't get its pod replaced"),
        ({"action": "evict"}, "15m after its last session ends, except under rule velero-hooks."),
        ({"action": "evict", "dryRun": True}, "evicts nothing"),
    ],
)
def test_the_notes_say_whether_anything_evicts(policy, words, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    notes = (chart / "templates/NOTES.txt").read_text()
    # `helm template` prints no notes, and `helm install --dry-run` meets the release that is there.
    shown = f'{{{{- define "notes" }}}}{notes}{{{{ end }}}}\nnotes: {{{{ include "notes" . | quote }}}}'
    (chart / "templates/notes.yaml").write_text(shown)
    assert words in template({"policy": policy}, "--show-only=templates/notes.yaml", chart=chart).stdout


@pytest.mark.parametrize(
    ("values", "flags", "named"),
    [
        ({"stric": True}, [], "stric"),
        ({"namespaces": ["Shop"]}, [], "namespaces"),
        ({"recorder": {"webhookKey": "short"}}, [], "webhookKey"),
        ({"recorder": {"port": 443}}, [], "port"),
        ({"recorder": {"port": 8080}}, [], "recorder.port and recorder.metricsPort are both 8080"),
        ({"settle": "35"}, [], "settle"),
        ({"image": {"digest": "abc"}}, [], "image.digest"),
        ({"recorder": {"clientCA": "text"}}, [], "clientCA"),
        ({"networkPolicy": {"enabled": True}}, [], "networkPolicy.from is empty"),
        ({"history": {"keepFor": "a month"}}, [], "keepFor"),
        ({"history": {"keepFor": "3651d"}}, [], "history.keepFor: 3651d is longer"),
        ({"history": {"maxRecords": 0}}, [], "maxRecords"),
        ({"notify": [CHAT | {"format": "teams"}]}, [], "format"),
        ({"notify": [CHAT | {"events": ["exec"]}]}, [], "events"),
        ({"notify": [CHAT | {"url": "https://chat.example"}]}, [], "url"),
        ({"notify": [CHAT, CHAT | {"format": "cloudevents"}]}, [], "Secret chat must have the same format"),
        ({"notify": [CHAT], "history": {"enabled": False}}, [], "notify needs history.enabled"),
        ({"monitoring": {"enteredNamespaces": ["a,b"]}}, [], "enteredNamespaces"),
        ({}, ["--set=image.repository="], "set image.repository"),
    ],
)
def test_other_bad_values_are_refused_by_name(values, flags, named):
    done = template(values, *flags, check=False)
    assert done.returncode != 0
    assert named in done.stderr


@pytest.mark.parametrize(
    ("policy", "may_delete"),
    [
        ({}, False),
        ({"rules": [{"name": "a", "forceAfter": None}]}, False),
        ({"forceAfter": "1h"}, True),
        ({"rules": [{"name": "a", "keystoneForceAfter": "0s"}]}, True),
    ],
)
def test_the_evicter_may_delete_pods_only_if_something_forces(policy, may_delete):
    rules = render({"policy": policy})["ClusterRole", "podshed-evicter-pods"]["rules"]
    assert (
        any("delete" in rule["verbs"] for rule in rules if rule["resources"] != ["podrecords"]) == may_delete
    )


def test_with_the_history_off_nothing_of_it_is_installed_but_the_log_of_pauses():
    text = template({"history": {"enabled": False}}).stdout
    assert "podrecords" not in text
    assert "history.podshed.dev" not in text
    assert "PODSHED_HISTORY" not in text
    assert "pauses.podshed.dev" in text


def test_a_receivers_secret_is_mounted_in_the_evicter_alone_and_adds_no_right(plain):
    notified = render({"notify": [CHAT, CHAT | {"events": ["left"]}], "history": {"maxRecords": 1_000_000}})
    assert {key for key in plain if plain[key] != notified[key]} == {("Deployment", "podshed-evicter")}
    secrets = [each["secret"] for each in pod_of(notified, "evicter")["spec"]["volumes"] if "secret" in each]
    assert secrets == [{"secretName": "chat", "optional": True}]
    assert variables_of(notified, "evicter")["PODSHED_HISTORY_MAX_RECORDS"] == "1000000"


def test_with_namespaces_no_cluster_wide_binding_gives_a_right_over_pods():
    rendered = objects({"namespaces": ["shop", "123"]})
    bound = {found["roleRef"]["name"] for found in rendered if found["kind"] == "ClusterRoleBinding"}
    places = {
        role["metadata"].get("namespace")
        for role in rendered
        if role["kind"] == "Role" or (role["kind"] == "ClusterRole" and role["metadata"]["name"] in bound)
        if any(name.startswith("pods") for rule in role["rules"] for name in rule["resources"])
    }
    assert places == {"shop", "123"}


@pytest.mark.parametrize("component", ["recorder", "evicter", "actions"])
def test_each_process_is_spread_budgeted_probed_and_kept_out_of_meshes(full, component):
    pod = pod_of(full, component)
    [container] = pod["spec"]["containers"]
    budget = full["PodDisruptionBudget", f"podshed-{component}"]["spec"]
    assert budget["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert pod["spec"]["topologySpreadConstraints"][0]["topologyKey"] == "kubernetes.io/hostname"
    assert {"startupProbe", "readinessProbe", "livenessProbe"} <= container.keys()
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    assert "cpu" not in container["resources"]["limits"]
    assert NO_MESH_LABELS.items() <= pod["metadata"]["labels"].items()
    assert NO_MESH_ANNOTATIONS.items() <= pod["metadata"]["annotations"].items()
    assert pod["metadata"]["annotations"]["linkerd.io/inject"] == "disabled"
    assert container["image"] == "registry.example/podshed@" + EVERYTHING["image"]["digest"]
    assert pod["spec"]["imagePullSecrets"] == [{"name": "login"}]
    assert pod["spec"]["nodeSelector"] == {"pool": "system"}


def test_every_pod_is_admitted_at_the_restricted_level(full, cluster):
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
    for component in ("recorder", "evicter", "actions"):
        spec = pod_of(full, component)["spec"] | {"serviceAccountName": "default"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": component}, "spec": spec}
        done = cluster.kubectl("create", "--dry-run=server", "--filename=-", stdin=json.dumps(pod))
        assert "created" in done.stdout


def test_no_webhook_has_a_namespace_selector_for_aks_to_disagree_with(plain, full):
    assert not [
        hook["name"] for hook in webhooks_of(plain) + webhooks_of(full) if "namespaceSelector" in hook
    ]
    scope = {"name": "in-scope", "expression": 'request.namespace in ["shop","123"]'}
    unconfined = [hook["name"] for hook in webhooks_of(full) if scope not in hook["matchConditions"]]
    assert unconfined == ["pauses.podshed.dev"]  # it is for one ConfigMap, in podshed's own namespace


def test_values_that_the_first_release_lacked_need_not_be_given(tmp_path):
    """`helm upgrade --reuse-values` renders the new templates with the old chart's defaults."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    defaults = yaml.safe_load((chart / "values.yaml").read_text())
    del defaults["hostNetwork"], defaults["recorder"]["port"], defaults["recorder"]["metricsPort"]
    del defaults["history"], defaults["notify"], defaults["argocd"]["hubSecretName"]
    del defaults["monitoring"]["dashboard"], defaults["monitoring"]["enteredNamespaces"]
    (chart / "values.yaml").write_text(json.dumps(defaults))
    assert template(EVERYTHING, chart=chart).stdout == template(EVERYTHING).stdout
    assert template(chart=chart).stdout == template().stdout


def test_a_recorder_that_stops_answering_is_unready_within_seven_seconds(plain):
    probe = pod_of(plain, "recorder")["spec"]["containers"][0]["readinessProbe"]
    each = max(probe["periodSeconds"], probe["timeoutSeconds"])
    assert probe["periodSeconds"] + probe["failureThreshold"] * each <= 7


@pytest.mark.parametrize(
    ("own", "seconds"),
    [
        ([], [10, 10]),
        ([{"key": "pool", "operator": "Exists"}], [None, 10, 10]),
        (
            [{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "tolerationSeconds": 99}],
            [99, 10],
        ),
        ([{"operator": "Exists", "effect": "NoSchedule"}], [None, 10, 10]),
        ([{"operator": "Exists"}], [None]),
    ],
)
def test_a_pod_soon_leaves_a_lost_node_unless_its_tolerations_say_otherwise(own, seconds):
    tolerations = pod_of(render({"tolerations": own}), "recorder")["spec"]["tolerations"]
    assert [each.get("tolerationSeconds") for each in tolerations] == seconds


def test_host_network_moves_the_recorder_alone_and_its_ports_reach_every_object():
    rendered = render(EVERYTHING | {"hostNetwork": True, "recorder": {"port": 10260, "metricsPort": 10261}})
    on_host = {part: pod_of(rendered, part)["spec"].get("hostNetwork") for part in ("recorder", "evicter")}
    assert on_host == {"recorder": True, "evicter": None}
    ports = pod_of(rendered, "recorder")["spec"]["containers"][0]["ports"]
    assert {port["name"]: port["containerPort"] for port in ports} == {"https": 10260, "metrics": 10261}
    ingress = rendered["NetworkPolicy", "podshed-recorder"]["spec"]["ingress"]
    assert [rule["ports"] for rule in ingress] == [[{"port": 10260}], [{"port": 10261}]]


def test_by_default_no_webhook_can_block_a_request(plain):
    assert {webhook["failurePolicy"] for webhook in webhooks_of(plain)} == {"Ignore"}


def test_a_given_key_ends_every_path_and_a_client_ca_reaches_the_recorder():
    key, authority = "k" * 20, "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n"
    rendered = render({"strict": True, "recorder": {"webhookKey": key, "clientCA": authority}})
    ends = {
        webhook["clientConfig"]["service"]["path"].rpartition("/")[2] for webhook in webhooks_of(rendered)
    }
    assert ends == {f"key-{key}"}
    assert variables_of(rendered, "recorder")["PODSHED_CLIENT_CA"] == authority


def test_with_cert_manager_the_recorder_reads_files_and_may_write_no_secret_or_webhook(plain, full):
    assert "PODSHED_TLS_DIR" not in variables_of(plain, "recorder")
    assert variables_of(full, "recorder")["PODSHED_TLS_DIR"]
    assert ("Secret", "podshed-tls") not in full
    assert "podshed-recorder.podshed.svc" in full["Certificate", "podshed-tls"]["spec"]["dnsNames"]
    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
        notes = full[kind, "podshed"]["metadata"]["annotations"]
        assert notes["cert-manager.io/inject-ca-from"] == "podshed/podshed-tls"
    rules = (
        full["Role", "podshed-recorder"]["rules"] + full["ClusterRole", "podshed-recorder-webhooks"]["rules"]
    )
    assert [rule["resourceNames"] for rule in rules if "patch" in rule["verbs"]] == [
        ["podshed-deferred"],
        ["podshed-pauses"],
    ]
    assert not [rule for rule in rules if "secrets" in rule["resources"]]


def test_the_network_policy_admits_only_the_listed_peers_to_the_webhooks(full):
    https, metrics = full["NetworkPolicy", "podshed-recorder"]["spec"]["ingress"]
    assert https == {"ports": [{"port": 8443}], "from": EVERYTHING["networkPolicy"]["from"]}
    assert metrics == {"ports": [{"port": 8080}]}


def test_the_service_monitor_finds_the_metrics_of_every_process(plain, full):
    assert not {"ServiceMonitor", "PrometheusRule"} & {kind for kind, _ in plain}
    monitor, service = full["ServiceMonitor", "podshed"], full["Service", "podshed-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    for component in ("recorder", "evicter", "actions"):
        assert service["spec"]["selector"].items() <= pod_of(full, component)["metadata"]["labels"].items()


def test_every_alert_reads_a_metric_that_is_served_and_is_in_the_manual(full, podshed):
    rules = full["PrometheusRule", "podshed"]["spec"]["groups"][0]["rules"]
    proxy = "/api/v1/namespaces/podshed/pods/{}:8080/proxy/metrics"
    pods = podshed.pods("recorder")[0], podshed.leader()  # a standby serves fewer
    pages = [podshed.kubectl("get", "--raw", proxy.format(pod["metadata"]["name"])) for pod in pods]
    served = {name for page in pages for name in re.findall(r"# TYPE (\w+)", page.stdout)}
    assert {name for rule in rules for name in re.findall(r"podshed_\w+", rule["expr"])} <= served
    manual = (CHART.parents[1] / "docs/reference/metrics.md").read_text()
    assert [rule["alert"] for rule in rules if rule["alert"] not in manual] == []
    assert [name for name in served if name.startswith("podshed_") and name not in manual] == []
