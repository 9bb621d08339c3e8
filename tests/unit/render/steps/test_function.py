import pytest

from podshed.functions.protocol.calls import Mount
from podshed.render.pipeline import Function
from podshed.render.steps import function
from podshed.yamltext.decoder import decode
from tests.unit.render.apps import pipeline, rendered, write
from tests.unit.render.kpt.packages import ABC, does, named, trails
from tests.unit.render.test_damaged_input import context_of


@pytest.mark.parametrize(
    ("words", "selection", "expected"),
    [
        ("rename 2", {"selectors": named("c", "a")}, {"a2": "a", "b": "b", "c2": "c"}),
        ("drop", {"exclude": named("b")}, {"b": "b"}),
        ("copy twin", {"selectors": named("a")}, {"a": "a", "twin": "a", "b": "b", "c": "c"}),
        ("names new", {"selectors": [{"kind": "Secret"}]}, {"a": "a", "b": "b", "c": "c", "new": ""}),
    ],
)
def test_a_function_gets_its_selection_and_the_rest_stay_in_their_places(
    tmp_path, words, selection, expected
):
    steps = pipeline({"resources": ["abc.yaml"]}, {"function": {"exec": "./fn", **selection}})
    write(tmp_path, {"podshed.yaml": steps, "fn": f"#!/bin/sh\nexec {does(words)['exec']}\n", **ABC})
    manifests = rendered(tmp_path, "--allow-exec=./fn")
    assert trails(manifests) == list(expected.items())
    assert "annotations" not in manifests


def test_a_volume_is_asked_for_by_name_and_is_no_file_of_the_repository():
    text = "{image: fn, mounts: [{type: volume, src: git-cache, dst: /cache}, {type: tmpfs, dst: /scratch}]}"
    with context_of({}) as context:
        [call] = function.plan(decode(text, "step", Function), context).calls
    assert call.mounts == (Mount(None, "/cache", True, "git-cache"), Mount(None, "/scratch", True))
