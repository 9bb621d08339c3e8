import json
import sys
from dataclasses import replace

import pytest

from podshed.errors import PodshedError
from podshed.render.kpt import package
from podshed.render.kpt.kptfile import KptFunction, has_functions
from podshed.render.pipeline import Kpt
from podshed.render.repository import Repository
from podshed.yamltext.decoder import decode
from tests.unit.render.apps import attempt, pipeline, refusal, rendered, snapshot, write
from tests.unit.render.kpt.packages import (
    ABC,
    ALLOW,
    CASES,
    CONFIGURE,
    CONFIGURED,
    SCRIPT,
    does,
    kptfile,
    maps,
    named,
    trails,
)
from tests.unit.render.test_damaged_input import context_of


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_package_means_what_it_means_to_kpt(tmp_path, case):
    app = write(tmp_path / "repository/app", case.files)
    before = snapshot(tmp_path)
    manifests = rendered(app.parent / case.start, ALLOW, "--allow-exec=./fn", app)
    assert trails(manifests) == list(case.trails.items())
    assert "config.k" not in manifests
    assert snapshot(tmp_path) == before


def test_a_validator_gets_its_configuration_as_the_mutators_left_it(tmp_path):
    validator = does("expect config+x a", configPath="etc/config.yaml", selectors=named("a"))
    write(tmp_path, {"Kptfile": kptfile(does("stamp x"), validators=[validator]), **CONFIGURED})
    assert trails(rendered(tmp_path, ALLOW)) == [("a", "a+x")]


def test_a_failing_validator_is_named_even_if_nothing_is_selected(tmp_path):
    validator = {"exec": "false", "name": "gate", "selectors": named("z")}
    write(tmp_path, {"Kptfile": kptfile(validators=[validator]), **ABC})
    assert "gate in Kptfile: the function exited with code 1" in refusal(tmp_path, "--allow-exec=false")
    assert "gate in Kptfile: the exec function 'false' is not on the operator's list" in refusal(tmp_path)


def test_a_resource_that_two_selectors_match_is_sent_once(tmp_path):
    write(tmp_path, {"Kptfile": kptfile(does("names out", selectors=named("a", "a"))), **ABC})
    assert trails(rendered(tmp_path, ALLOW))[-1] == ("out", "a")


def test_a_copy_that_is_left_out_is_named(tmp_path):
    write(tmp_path, {"Kptfile": kptfile(does("copy lost", name="twin", selectors=named("a"))), **ABC})
    assert "ConfigMap lost is left out, as in kpt: twin copied" in attempt(tmp_path, ALLOW).stderr


def test_a_function_that_prints_nothing_drops_nothing(tmp_path):
    write(tmp_path, {"Kptfile": kptfile(does("silence", selectors=named("a"))), **ABC})
    assert "printed nothing" in refusal(tmp_path, ALLOW)


def test_a_subpackage_can_bring_its_own_program(tmp_path):
    files = {"Kptfile": kptfile(), "sub/Kptfile": kptfile({"exec": "./fn out"}), "sub/fn": SCRIPT}
    assert trails(rendered(write(tmp_path, files), "--allow-exec=./fn")) == [("out", "sub")]


def test_an_operators_program_gets_no_arguments_without_leave(tmp_path):
    write(tmp_path, {"app/Kptfile": kptfile({"exec": "paint s/a}/b}/"}), "app/a.yaml": maps("a")})
    write(tmp_path, {"policy.yaml": json.dumps({"exec": {"paint": [sys.executable]}})})
    assert "may not be given arguments" in refusal(tmp_path, "--policy=policy.yaml", "app")


def test_a_file_that_is_no_manifest_is_refused_with_the_way_out(tmp_path):
    write(tmp_path, {"Kptfile": kptfile(), "sub/Kptfile": kptfile(), "sub/.ci/jobs.yml": "on: push\n"})
    message = refusal(tmp_path)
    assert "sub/.ci/jobs.yml: entry 1 has no `apiVersion`" in message
    assert "list it in sub/.krmignore" in message


def test_a_kptfile_with_a_misspelled_kind_is_refused_rather_than_printed(tmp_path):
    files = {"Kptfile": kptfile().replace("kind: Kptfile", "kind: kptfile"), "a.yaml": maps("a")}
    assert "Kptfile: `kind` must be Kptfile" in refusal(write(tmp_path, files))


def test_nothing_in_gits_own_folder_is_read(tmp_path):
    files = {
        "Kptfile": kptfile(),
        ".git/refs/heads/fix.yaml": "0a1b\n",
        ".git/x/Kptfile": "",
        "a.yaml": maps("a"),
    }
    assert trails(rendered(write(tmp_path, files))) == [("a", "a")]


@pytest.mark.parametrize("pattern", ["!", "/", "[a", "a*\\", "[]", "[^]"])
def test_a_pattern_that_cannot_be_read_is_refused_with_its_line(pattern):
    files = {"app/Kptfile": kptfile(), "app/.krmignore": f"# first\n{pattern}\n"}
    with context_of(files) as context, pytest.raises(PodshedError, match=r"\.krmignore:2: can't read"):
        package.plan(Kpt(), context)


def test_a_step_gives_the_package_what_earlier_steps_made(tmp_path):
    steps = pipeline({"resources": ["etc"]}, {"kpt": {"path": "../base"}}, {"function": {"exec": "./paths"}})
    write(tmp_path / "base", {"Kptfile": kptfile(does("reverse"), CONFIGURE), **CONFIGURED})
    write(tmp_path / "base/sub", {"Kptfile": kptfile(does("stamp sub")), "b.yaml": maps("b")})
    app = write(tmp_path / "app", {"podshed.yaml": steps, "etc/config.yaml": maps("early")})
    write(app, {"paths": "#!/bin/sh\nsed 's,internal.config.kubernetes.io/path,file,'\n"})
    manifests = rendered(app, ALLOW, "--allow-exec=./paths")
    assert trails(manifests) == [("a", "a+config"), ("b", "b+sub+config"), ("early", "early+config")]
    files = [line.split()[1].strip('"') for line in manifests.splitlines() if "file:" in line]
    assert files == ["../base/a.yaml", "../base/sub/b.yaml", "etc/config.yaml"]


def test_a_step_in_the_apps_own_folder_does_not_read_the_pipeline_file(tmp_path):
    write(tmp_path, {"podshed.yaml": pipeline({"kpt": {}}), "Kptfile": kptfile(does("names out"))})
    assert trails(rendered(tmp_path, ALLOW)) == [("out", "top")]


@pytest.mark.parametrize(
    ("path", "message"),
    [("a.yaml", "must be a folder that holds a Kptfile"), ("..", "holds a Kptfile"), ("../..", "outside")],
)
def test_a_steps_path_must_be_a_package_of_the_repository(path, message):
    with context_of({}) as context, pytest.raises(PodshedError, match=message):
        package.plan(Kpt(path), context)


@pytest.mark.parametrize(
    ("variables", "rules", "network"),
    [
        ({}, None, False),
        ({}, "allow: {root: true}", False),
        ({}, "projects: {other: {network: true}}", False),
        ({}, "projects: {shop: {network: true}}", None),
        ({}, "allow: {network: true}", None),
        ({"PODSHED_ALLOW_NETWORK": "true"}, None, None),
        ({"PODSHED_BROKER": "broker.sock"}, None, None),
    ],
)
def test_the_network_is_left_to_the_broker_only_where_a_rule_decides(
    tmp_path, monkeypatch, variables, rules, network
):
    if rules:
        variables = {"PODSHED_FUNCTION_CONFIG": str(write(tmp_path, {"rules": rules}) / "rules")}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with context_of({"app/Kptfile": kptfile({"image": "fn"})}) as context:
        of_shop = replace(context, application=replace(context.application, project="shop"))
        assert [call.network for call in package.plan(Kpt(), of_shop).calls] == [network]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("apiVersion: kpt.dev/v1alpha1\nkind: Kptfile\npackageMetadata: {}", False),
        ("pipeline:", False),
        ("pipeline: {mutators: [], validators: }", False),
        ("pipeline: {validators: [{image: a}]}", True),
        ("pipeline: [{image: a}]", True),
    ],
)
def test_a_kptfile_has_functions_only_if_its_pipeline_holds_something(tmp_path, text, expected):
    assert has_functions(write(tmp_path, {"Kptfile": text}), Repository(tmp_path, tmp_path)) is expected


def test_a_kptfile_with_functions_beside_a_kustomization_is_ambiguous(tmp_path):
    write(
        tmp_path,
        {"Kptfile": kptfile({"image": "a"}), "kustomization.yaml": "resources: []"},
    )
    assert "both a kustomization and a Kptfile" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("entry", "image"),
    [
        ("image: set-labels:v1", "ghcr.io/kptdev/krm-functions-catalog/set-labels:v1"),
        ("{image: 'host:5000/fn:old', tag: v2}", "host:5000/fn:v2"),
        ("{image: 'host:5000/fn', tag: v2}", "host:5000/fn:v2"),
    ],
)
def test_images_are_named_as_kpt_names_them(entry, image):
    assert decode(entry, "Kptfile", KptFunction).as_step().image == image


def test_a_range_of_versions_is_refused():
    with pytest.raises(PodshedError, match="exact `tag`"):
        decode("{image: a, tag: '~1.2'}", "Kptfile", KptFunction)
