import json

import pytest
import yaml

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Result
from podshed.render.resource_list import request, response
from podshed.render.resources import from_file
from podshed.yamltext.reader import read_documents
from tests.unit.render.apps import config_map

SENT = from_file(
    read_documents(config_map("a") + "---\n" + config_map("b", note="kept"), "f"), "app/maps.yaml"
)
FINDING = {
    "message": "too few",
    "resourceRef": {"kind": "Deployment", "namespace": "shop", "name": "web"},
    "field": {"path": "spec.replicas", "proposedValue": 2},
    "file": {"path": "web.yaml"},
}
SHOWN = "Deployment shop/web, field spec.replicas, in web.yaml: too few (proposed: 2)"


def answer(code=0, **changes):
    return Result(code, json.dumps(yaml.safe_load(request(SENT, None)) | changes).encode(), b"")


def test_a_function_gets_paths_and_indexes_as_strings_under_both_prefixes():
    sent = yaml.safe_load(request(SENT, {"kind": "Config"}))
    assert (sent["apiVersion"], sent["kind"]) == ("config.kubernetes.io/v1", "ResourceList")
    assert sent["functionConfig"] == {"kind": "Config"}
    assert sent["items"][1]["metadata"]["annotations"] == {
        "note": "kept",
        "config.kubernetes.io/path": "app/maps.yaml",
        "config.kubernetes.io/index": "1",
        "internal.config.kubernetes.io/path": "app/maps.yaml",
        "internal.config.kubernetes.io/index": "1",
    }


def test_the_annotations_leave_no_trace():
    assert response(answer(), SENT, print) == SENT


@pytest.mark.parametrize("prefix", ["", "internal."])
def test_a_function_can_move_a_resource_by_either_annotation(prefix):
    items = yaml.safe_load(request(SENT, None))["items"]
    items[0]["metadata"]["annotations"][f"{prefix}config.kubernetes.io/path"] = "moved.yaml"
    assert [each.path for each in response(answer(items=items), SENT, print)] == [
        "moved.yaml",
        "app/maps.yaml",
    ]


@pytest.mark.parametrize(
    "form", [config_map("new"), json.dumps({"kind": "List", "items": [yaml.safe_load(config_map("new"))]})]
)
def test_plain_documents_and_a_list_are_accepted_and_new_resources_get_a_path(form):
    [resource] = response(Result(0, form.encode(), b""), SENT, print)
    assert (resource.path, resource.index) == ("configmap_new.yaml", 0)


@pytest.mark.parametrize(
    ("severity", "word"), [("warning", "warning"), ("warn", "warning"), ("info", "info"), (None, "info")]
)
def test_a_mild_result_is_shown_and_the_run_goes_on(severity, word):
    notes = []
    assert response(answer(results=[FINDING | {"severity": severity}]), SENT, notes.append) == SENT
    assert notes == [f"{word}: {SHOWN}"]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (answer(results=[FINDING | {"severity": "error"}]), f"reported an error.\nerror: {SHOWN}"),
        (answer(results={"name": "old", "items": [FINDING | {"severity": "error"}]}), f"error: {SHOWN}"),
        (answer(3, results=[FINDING]), f"exited with code 3.\nerror: {SHOWN}"),
        (Result(2, b"{ not yaml", b"panic"), "exited with code 2.\npanic"),
        (Result(0, b"\n", b""), "printed nothing"),
        (Result(0, b"apiVersion: v1\nkind: ResourceList\n", b""), "has no `items`"),
        (Result(0, b"Usage - see the manual\n", b""), "is not a Kubernetes object"),
        (answer(items=[{"apiVersion": "v1"}]), "has no `kind`"),
        (answer(items="none"), "`items` must be a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_stops_the_run(result, message):
    with pytest.raises(PodshedError) as caught:
        response(result, SENT, print)
    assert message in str(caught.value)
