"""A ResourceAction's file and its manifest, up to the first call to a cluster."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from podshed.actions.executor.task import parse_task
from podshed.actions.spec import Action, ActionOutline, action_from_file
from podshed.errors import PodshedError
from podshed.yamltext.values import read_values
from tests.unit.damage import damaged

ROOT = Path(__file__).parents[3]
RECORDED = ROOT / "tests/fixtures/v0.1/resourceaction.yaml"
MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
HEAD = {"apiVersion": "podshed.dev/v1alpha1", "kind": "ResourceAction"}


def task_of(**spec):
    return parse_task(action_from_file([{**HEAD, "spec": {"action": "get", "manifest": MAP, **spec}}]))


def test_an_action_recorded_from_release_0_1_is_still_read():
    recorded = yaml.safe_load(RECORDED.read_text())
    action = msgspec.convert(recorded, Action)
    task = parse_task(action)

    assert [document["kind"] for document in task.manifest.documents] == ["Job"]
    assert task.manifest.conditions[0].are_met({"status": {"succeeded": 1}})
    assert task.manifest.conditions[0].failed_by(
        {"status": {"conditions": [{"type": "Failed", "status": "True"}]}}
    )
    assert [reader.output.name for reader in task.outputs] == ["job", "pods"]
    assert task.timeout_seconds == 600
    assert action.status.finished
    assert action.status.performed
    assert action.status.outputs["pods"] == "1"
    assert msgspec.convert(recorded, ActionOutline).spec.ttl_seconds_after_finished == 86400
    assert action_from_file(read_values(RECORDED.read_bytes(), "it")).spec == action.spec


def test_the_fifth_recorded_action_is_still_read():
    action = msgspec.convert(
        yaml.safe_load((ROOT / "tests/fixtures/v0.5/resourceaction.yaml").read_text()), Action
    )
    spec, task = action.spec, parse_task(action)
    assert (task.manifest.name, task.manifest.key) == ("manifests", "jobs.yaml")
    assert (spec.selector, spec.wait_for[0].kind) == ("app=web,stage notin (test)", "Job")
    assert [(each.to_config_map, each.to_secret) for each in spec.outputs] == [
        ("", ""),
        ("jobs", ""),
        ("", "jobs"),
    ]
    assert action.status.counted_from.isoformat() == "2026-12-29T12:00:00+00:00"


@pytest.mark.parametrize(
    ("kinds", "spec", "is_warned"),
    [
        ("Job Job", {"successCondition": "a"}, True),
        ("Job ConfigMap Job", {"failureCondition": "a"}, True),
        ("ConfigMap Job", {"successCondition": "a"}, False),
        ("Job Job", {}, False),
        ("Job Job", {"successCondition": "a", "waitFor": [{"name": "n0", "failureCondition": "b"}]}, False),
    ],
)
def test_conditions_that_pass_over_a_document_of_the_same_kind_get_a_warning(kinds, spec, is_warned):
    documents = [
        MAP.replace("ConfigMap", kind).replace("a}", f"n{n}}}") for n, kind in enumerate(kinds.split())
    ]
    manifest = task_of(manifest="\n---\n".join(documents), **spec).manifest
    assert ["Job n0" in warning for warning in manifest.warnings] == [True] * is_warned


def test_a_saved_action_runs_afresh():
    action = action_from_file(read_values(RECORDED.read_bytes(), "it"))
    assert (action.metadata.uid, action.status.phase, action.metadata.namespace) == ("", None, "recorded")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\n\n---\n{text}\n---\n# the end\n".encode(),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    ],
)
def test_a_file_saved_another_way_reads_the_same(save):
    text = (ROOT / "examples/actions/migrate.yaml").read_text().replace("migrated", "migrated 🎉")
    assert read_values(save(text), "it") == [yaml.safe_load(text)]


def test_a_manifest_may_hold_documents_and_lists():
    manifest = f"---\n{MAP}\n---\n---\n{{apiVersion: v1, kind: List, items: [{MAP}, {MAP}]}}"
    assert len(task_of(manifest=manifest).manifest.documents) == 3


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"sucessCondition": "a"}, "spec has no field sucessCondition"),
        ({"outputs": [{"name": "a", "jsonpath": "{.a}"}]}, "spec.outputs has no field jsonpath"),
        ({"action": "run"}, "spec.action"),
        ({"manifest": {"kind": "Pod"}}, "spec.manifest"),
        ({"manifest": "# nothing"}, "the manifest is empty"),
        ({"manifest": "words"}, "is not a Kubernetes object"),
        ({"manifest": f"{MAP}\n---\nkind: Pod"}, "document 2 of the manifest has no apiVersion"),
        ({"manifest": MAP.replace("name: a", "name: 1")}, "Put it in quotes"),
        ({"manifest": MAP.replace("name", "generateName")}, "Only action create takes a generateName"),
        ({"manifest": "kind: A\nkind: B"}, "twice"),
        ({"manifest": "a:\n\tb: 1"}, "2: this line is indented with a tab"),
        ({"timeout": "ten"}, "not a duration"),
        ({"timeout": "0s"}, "above zero"),
        ({"mergeStrategy": "merge"}, "only for action patch"),
        ({"action": "patch", "mergeStrategy": "json", "manifest": "[{op: add}]"}, "under `patch`"),
        ({"action": "delete", "successCondition": "a"}, "takes no conditions"),
        ({"action": "delete", "waitFor": [{"successCondition": "a"}]}, "takes no conditions"),
        ({"waitFor": [{"kind": "ConfigMap"}]}, "waitFor[0] needs a successCondition"),
        (
            {"waitFor": [{"kind": "Job", "successCondition": "a"}]},
            "fits no document. The manifest has ConfigMap a",
        ),
        ({"waitFor": [{"failureCondition": "a >"}]}, "can't parse waitFor[0].failureCondition"),
        ({"waitFor": [{"sucessCondition": "a"}]}, "spec.waitFor has no field"),
        *(({"action": "delete", "selector": empty}, "the selector is empty") for empty in ("", " \n")),
        (
            {"action": "delete", "selector": None, "manifest": "{apiVersion: v1, kind: Pod}"},
            "no metadata.name",
        ),
        ({"selector": "a=b"}, "has a name, but the action has a selector"),
        ({"action": "apply", "selector": "a=b"}, "only for the actions get and delete"),
        ({"manifest": None}, "exactly one of manifest and manifestFrom"),
        ({"manifest": None, "manifestFrom": {"artifact": {}}}, "unknown field `artifact`"),
        ({"action": "patch", "setOwnerReference": True}, "only for the actions create"),
        ({"action": "create", "setOwnerReference": True}, "Kubernetes would collect the object"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(spec, words):
    with pytest.raises(PodshedError) as error:
        task_of(**spec)
    assert words in str(error.value)


def test_a_file_must_hold_one_action_in_the_namespace_asked_for():
    action = {**HEAD, "metadata": {"namespace": "a"}, "spec": {"action": "get", "manifest": MAP}}
    for documents, words in (
        ([], "found 0"),
        ([action] * 2, "found 2"),
        ([{}], "kind"),
        ([action], "-n says b"),
    ):
        with pytest.raises(PodshedError, match=words):
            action_from_file(documents, "b")


def test_size_depth_and_aliases_are_bounded():
    done = subprocess.run(
        [sys.executable, "-m", "podshed", "action", "run", "-f", "/dev/zero"], capture_output=True
    )
    assert b"larger than 8 MiB" in done.stderr
    bomb = "a0: &a0 [xxxxxxxx]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    for text, words in (("[" * 5000, "nest"), (bomb, "aliases")):
        with pytest.raises(PodshedError, match=words):
            read_values(text.encode(), "it")


def test_a_syntax_error_does_not_quote_the_text():
    with pytest.raises(PodshedError) as error:
        read_values(b"kind: Secret\npassword: hunter2: x\n", "it")
    assert "hunter2" not in str(error.value)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(st.characters(categories="LNSP")),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("abc<1y"), inner),
        max_leaves=10,
    )
)
def test_any_json_is_read_back_as_it_was(value):
    assert read_values(json.dumps({"value": value}).encode(), "it") == [{"value": value}]


@given(st.text("0189+-._exob", min_size=1, max_size=8))
def test_whatever_looks_like_a_number_becomes_a_finite_number_or_stays_text(text):
    [[value]] = read_values(f"[{text} ]".encode(), "it") if text != "-" else [["-"]]
    assert value == text or abs(value) < float("inf")


@given(damaged(yaml.safe_load(RECORDED.read_text())["spec"] | {"setOwnerReference": False}))
def test_a_damaged_spec_is_a_task_that_can_run_or_an_error(spec):
    with suppress(PodshedError):
        task = parse_task(action_from_file([{**HEAD, "spec": spec}]))
        assert task.manifest.documents
        assert task.timeout_seconds > 0


@given(damaged({"kind": "List", "items": [yaml.safe_load(MAP)]}))
def test_a_damaged_manifest_gives_named_objects_or_an_error(manifest):
    with suppress(PodshedError):
        for document in task_of(manifest=json.dumps(manifest)).manifest.documents:
            names = document["apiVersion"], document["kind"], document["metadata"]["name"]
            assert all(name and isinstance(name, str) for name in names)


def test_an_executor_imports_no_library_that_its_action_does_not_need():
    modules = "podshed.cli.main, podshed.cli.action, podshed.actions.executor.in_pod"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    heavy = {"structlog", "prometheus_client", "rich", "cryptography", "jq", "jsonpath", "aiohttp.web"}
    assert heavy & set(loaded.split()) == set()
