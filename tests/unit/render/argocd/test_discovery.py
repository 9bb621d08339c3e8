import json

import pytest

from podshed.render.argocd.discovery import reason_to_claim
from tests.unit.render.apps import ARGOCD, attempt, config_map, function_config, write

FUNCTION = function_config({"container": {"image": "fn:1"}})
BUILTIN = "apiVersion: builtin\nkind: PrefixTransformer\nmetadata: {name: p}\n"
OWN = "app/kustomization.yaml"

CLAIMED = {
    "a pipeline": {"app/podshed.yaml": "broken: ["},
    "a Kptfile": {"app/Kptfile": ""},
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


@pytest.mark.parametrize(
    ("parameters", "claimed"),
    [
        ([{"name": "functions", "array": ["fn:1"]}], True),
        ([{"name": "functions", "array": ["{imge: a}"]}], True),
        ([{"name": "functions", "array": []}], False),
        ([{"name": "another-plugins", "string": "a"}], False),
        (None, False),
    ],
)
def test_the_functions_parameter_is_a_function_reference(tmp_path, parameters, claimed):
    write(tmp_path, {OWN: "namePrefix: a"})
    assert (
        bool(reason_to_claim(tmp_path / "app", ARGOCD | {"ARGOCD_APP_PARAMETERS": json.dumps(parameters)}))
        == claimed
    )


def test_no_match_is_silence_and_success(tmp_path):
    done = attempt(write(tmp_path, {"kustomization.yaml": b"\xff["}), "--discover")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("policy", "claimed"), [("{}", False), ("exec: {ksops: [/bin/ksops]}", True)])
def test_an_exec_function_stays_with_argo_cd_until_the_operator_lists_it(tmp_path, policy, claimed):
    function = function_config({"exec": {"path": "ksops"}})
    write(tmp_path, {OWN: "generators: [f.yaml]", "app/f.yaml": function, "policy.yaml": policy})
    assert bool(reason_to_claim(tmp_path / "app", ARGOCD, tmp_path / "policy.yaml")) == claimed
