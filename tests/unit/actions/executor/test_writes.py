import json
import re

import jsonpath
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.actions.executor import retry, writes
from podshed.kube.client import ApiError, Unreachable


@given(st.text("abc-", min_size=1, max_size=100), st.uuids())
def test_a_generated_name_looks_like_the_api_servers(prefix, uid):
    for name in writes.generated_names(prefix, str(uid)):
        assert re.fullmatch(f"{prefix[:58]}[b-z2-9]{{5}}", name)


def test_generated_names_stay_the_same_across_releases():
    """An executor of the next release may take over from one of this."""
    assert writes.generated_names("job-", "uid/0")[0] == "job-4s6g4"


def test_an_object_remembers_its_last_ten_changes():
    found = {"metadata": {"resourceVersion": "1"}}
    for number in range(12):
        found = writes.marked({"metadata": {}}, found, str(number))
    assert writes.marks_on(found) == [str(number) for number in range(2, 12)]


def test_a_merge_patch_can_still_remove_all_annotations():
    found = {"metadata": {"annotations": {"a": "1"}}}
    body = writes.marked({"metadata": {"annotations": None}}, found, "m", merging=True)
    assert body["metadata"]["annotations"] == {"a": None, writes.MARKS: "m"}


@pytest.mark.parametrize(
    ("before", "operations", "kept"),
    [
        ({}, [], {}),
        ({"annotations": {"a": "1"}}, [], {"a": "1"}),
        ({}, [{"op": "add", "path": "/metadata/annotations", "value": {"b": "2"}}], {"b": "2"}),
        ({"annotations": {"a": "1"}}, [{"op": "remove", "path": "/metadata/annotations"}], {}),
    ],
)
def test_marking_a_json_patch_leaves_its_own_annotations_alone(before, operations, kept):
    found = {"metadata": {**before, "resourceVersion": "7"}}
    marked = writes.marked_operations({"metadata": {}, "patch": operations}, found, "m")
    assert jsonpath.patch.apply(marked, found)["metadata"]["annotations"] == {**kept, writes.MARKS: "m"}


def refused(status, message=""):
    return ApiError(status, json.dumps({"message": message}).encode())


def failing_once(error):
    errors = [error]

    async def attempt():
        if errors:
            raise errors.pop()
        return "answer"

    return attempt


@pytest.mark.parametrize(
    "error", [Unreachable("https://api.example", TimeoutError()), refused(429), refused(503), refused(500)]
)
async def test_a_failure_that_passes_is_tried_again(error):
    assert await retry.Retrier()(failing_once(error)) == "answer"


@pytest.mark.parametrize("error", [refused(403), refused(422), refused(500, "failed to create typed patch")])
async def test_a_refusal_is_final(error):
    with pytest.raises(ApiError):
        await retry.Retrier()(failing_once(error))
