import json

import pytest

from podshed.render.argocd.discovery import reason_to_claim
from tests.unit.render.apps import ARGOCD, attempt, config_map, function_config, write

FUNCTION = function_config({"container": {"image": "fn:1"}})
BUILTIN = "apiVersion: builtin\nkind: PrefixTransformer\nmetadata: {name: p}\n"
KPTFILE = "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: a}\n"
PIPELINE = "pipeline: {mutators: [{image: fn}]}"
OWN = "app/kustomization.yaml"

CLAIMED = {
    "a pipeline": {"app/podshed.yaml": "broken: ["},
    "a Kptfile": {"app/Kptfile": ""},
    "a Kptfile with a function beside a kustomization": {OWN: "", "app/Kptfile": KPTFILE + PIPELINE},
    "a generator": {OWN: "generators: [f.yaml]", "app/f.yaml": FUNCTION},
    "an inline validator": {OWN: json.dumps({"validators": [FUNCTION]})},
    "a base after a missing file": {
        OWN: "resources: [gone.yaml, ../base]",
        "base/Kustomization": "transformers: [f.yaml]",
        "base/f.yaml": FUNCTION,
    },
    "a component": {
        OWN: "Components: [c]",
        "app/c/kustomization.yml": "transformers: [f.yaml]",
        "app/c/f.yaml": FUNCTION,
    },
    "a folder of transformers": {
        OWN: "transformers: [t]",
        "app/t/kustomization.yaml": "resources: [f.yaml]",
        "app/t/f.yaml": FUNCTION,
    },
}
LEFT = {
    "plain manifests": {"app/a.yaml": config_map("a")},
    "a kustomization with an idle Kptfile": {OWN: "namePrefix: a", "app/Kptfile": KPTFILE},
    "a chart with an idle Kptfile": {"app/Chart.yaml": "name: a", "app/Kptfile": KPTFILE + "pipeline: {}"},
    "a chart": {"app/Chart.yaml": "name: a"},
    "a built-in transformer": {OWN: "transformers: [t.yaml]", "app/t.yaml": BUILTIN},
    "a function that nothing refers to": {
        OWN: "resources: [a.yaml]",
        "app/a.yaml": config_map("a"),
        "app/f.yaml": FUNCTION,
    },
    "a pipeline further down": {OWN: "namePrefix: a", "app/sub/podshed.yaml": ""},
    "a remote base": {OWN: "resources: ['https://git.example/a/b']"},
    "a cycle": {OWN: "resources: [../base]", "base/kustomization.yaml": "resources: [../app]"},
    "a broken kustomization": {OWN: "resources: ["},
}


@pytest.mark.parametrize("case", [*CLAIMED, *LEFT])
def test_only_an_app_that_needs_podshed_is_claimed(tmp_path, case):
    write(tmp_path, (CLAIMED | LEFT)[case])
    assert bool(reason_to_claim(tmp_path / "app", ARGOCD)) == (case in CLAIMED)


@pytest.mark.parametrize("own", [OWN, "app/Chart.yaml", "app/a.yaml"])
@pytest.mark.parametrize(
    ("parameters", "other", "claimed"),
    [
        (None, None, True),
        (None, "argocd-vault-plugin", True),
        (None, "tanka", False),
        ([{"name": "values", "string": "a: b"}], None, True),
        ([{"name": "values", "string": "a: b"}], "tanka", False),
        ([{"name": "another-plugins", "string": "a"}], None, False),
        ([{"name": "functions", "array": ["fn:1"]}], "tanka", True),
        ([{"name": "functions", "array": ["{imge: a}"]}], "tanka", True),
        ([{"name": "functions", "array": []}], "tanka", True),
    ],
)
def test_an_app_that_asks_for_a_plugin_is_claimed_unless_it_may_mean_another(
    tmp_path, own, parameters, other, claimed
):
    write(
        tmp_path,
        {own: "namePrefix: a", **{f"plugins/{name}.sock": "" for name in ("podshed", other) if name}},
    )
    environment = ARGOCD | {
        "ARGOCD_APP_PARAMETERS": json.dumps(parameters),
        "ARGOCD_PLUGINSOCKFILEPATH": str(tmp_path / "plugins"),
    }
    assert bool(reason_to_claim(tmp_path / "app", environment)) == claimed


def test_no_match_is_silence_and_success(tmp_path):
    done = attempt(write(tmp_path, {"kustomization.yaml": b"\xff["}), "--discover")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("policy", "claimed"), [("{}", False), ("exec: {ksops: [/bin/ksops]}", True)])
def test_an_exec_function_stays_with_argo_cd_until_the_operator_lists_it(tmp_path, policy, claimed):
    function = function_config({"exec": {"path": "ksops"}})
    write(tmp_path, {OWN: "generators: [f.yaml]", "app/f.yaml": function, "policy.yaml": policy})
    assert bool(reason_to_claim(tmp_path / "app", ARGOCD, tmp_path / "policy.yaml")) == claimed
