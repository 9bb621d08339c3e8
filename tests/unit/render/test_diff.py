import pytest

from podshed.render.diff import step_diff
from podshed.render.resources import from_file
from podshed.yamltext.reader import read_documents
from tests.unit.render.apps import config_map, pipeline, rendered, write


def diff(before, after):
    return step_diff("step", *(from_file(read_documents(text, "a"), "a") for text in (before, after)))


def changes(before, after):
    return [line for line in diff(before, after).splitlines() if line[0] in "+-"]


def secret(rest, name="s", kind="Secret"):
    return f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n"


def test_order_and_quotes_are_no_change_but_a_type_is():
    before = config_map("a", "{x: 'one two', y: '1'}") + "---\n" + config_map("b")
    after = config_map("b") + "---\n" + config_map("a", '{y: "1", x: one two}')
    assert diff(before, after) == "# step: no change\n"
    assert changes(config_map("a", "{k: '1'}"), config_map("a", "{k: 1}"))[2:] == ['-  k: "1"', "+  k: 1"]


def test_a_renamed_object_is_compared_with_what_it_was():
    before = config_map("web") + "---\n" + config_map("web-cache") + "---\n" + config_map("db")
    found = changes(before, config_map("prod-web-cache") + "---\n" + config_map("prod-web"))
    assert [line for line in found if line[:3] in ("---", "+++")] == [
        *("--- ConfigMap web-cache", "+++ ConfigMap prod-web-cache"),
        *("--- ConfigMap web", "+++ ConfigMap prod-web"),
        *("--- ConfigMap db", "+++ /dev/null"),
    ]


def test_a_secret_shows_which_values_changed():
    before, after = (
        secret("data: {same: YQ==, new: Yg==}"),
        secret("data: {same: YQ==, new: Yw==, more: ZA==}"),
    )
    assert changes(before, after)[2:] == ['-  new: "*** (before)"', '+  more: "***"', '+  new: "*** (after)"']


@pytest.mark.parametrize(
    "text",
    [
        secret("stringData: {k: hunter2} # hunter2"),
        secret("data:\n  k: |\n    a\n    hunter2"),
        secret("data: hunter2"),
        secret("stringData: {k: {nested: [hunter2]}}"),
        secret("", "s, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}"),
        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, data: {k: hunter2}}]}",
        secret("objects: [{apiVersion: v1, kind: Secret, stringData: {k: hunter2}}]", kind="Template"),
    ],
)
def test_no_value_of_a_secret_is_shown(text):
    for shown in (diff("", text), diff(text, ""), diff(text, text.replace("hunter2", "hunter3"))):
        assert "Secret" in shown
        assert "hunter" not in shown


def test_a_name_cannot_drive_the_terminal():
    assert "\x1b" not in diff("", config_map('"a\\e[2J"'))


def test_the_command_prints_each_steps_diff_in_place_of_the_manifests(tmp_path):
    steps = pipeline({"resources": ["a.yaml"]}, {"function": {"exec": "./fn"}}, {"function": {"exec": "cat"}})
    files = {"a.yaml": config_map("a", "{k: old}"), "fn": "#!/bin/sh\nsed s/old/new/\n"}
    app = write(tmp_path, {"podshed.yaml": steps, **files})
    first, second, third = rendered(app, "--diff", "--allow-exec=./fn", "--allow-exec=cat").split("# step ")[
        1:
    ]
    assert first.startswith("1 (resources)\n--- /dev/null\n+++ ConfigMap a\n")
    assert "\n-  k: old\n+  k: new\n" in second
    assert third == "3 (function cat): no change\n"
