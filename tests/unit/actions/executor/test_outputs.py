from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.actions.executor import outputs
from podshed.actions.executor.json_path import evaluation
from podshed.actions.executor.outputs import parse_outputs, read_outputs
from podshed.actions.results import MAX_OUTPUT_BYTES, Result, brief, read_result
from podshed.actions.spec import Output
from podshed.errors import PodshedError

FOUND = {"items": [{"n": 1, "name": "ü"}, {"n": 2.5, "name": "b"}], "none": None}


async def read(found=FOUND, warn=pytest.fail, **how):
    [text] = (await read_outputs(parse_outputs([Output("out", **how)]), found, warn)).values()
    return text


@pytest.mark.parametrize(
    ("program", "text"),
    [(".items[].name", "ü\nb"), (".items[0]", '{"n":1,"name":"ü"}'), (".absent", "null"), ("empty", "")],
)
async def test_a_jq_filter_gives_raw_strings_and_compact_json_one_a_line(program, text):
    assert await read(jq_filter=program) == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("{.items[?(@.n > 1.5)].name}", "b"),
        ("{.items[?(@.n > 0 && @.n < 2)].name}", "ü"),
        ('{.items[0]["name"]}', "ü"),
        ("{.items[7].name}", ""),
    ],
)
async def test_a_path_that_only_kubectl_refuses_gives_what_it_did_in_release_0_1_with_a_warning(path, text):
    warnings = []
    assert await read(json_path=path, warn=warnings.append) == text
    assert ["kubectl would refuse" in warning for warning in warnings] == [True]


async def test_a_lone_dot_and_a_key_with_dots_still_find_their_values():
    assert await read({"a.b": 1}, json_path="{.} {['a.b']}") == '{"a.b":1} 1'


async def test_a_range_fails_where_kubectls_would_and_cannot_run_for_ever(monkeypatch):
    with pytest.raises(PodshedError, match="output out failed: an index is out of bounds"):
        await read(json_path="{range .items[7]}{.n}{end}")
    monkeypatch.setattr(evaluation, "MAX_VALUES", 1000)
    with pytest.raises(PodshedError, match="visits more than 1,000 values"):
        await read(json_path="{range .items[0,0,0]}" + "{.a.b}" * 300 + "{end}")


@pytest.mark.parametrize("how", [{"json_path": "{.items[0].metadata}"}, {"jq_filter": ".items[0].metadata"}])
async def test_managed_fields_are_left_out_of_a_lists_items_too(how):
    assert await read({"kind": "List", "items": [{"metadata": {"managedFields": [1]}}]}, **how) == "{}"


async def test_a_failing_filter_quotes_nothing_from_a_list_of_secrets():
    with pytest.raises(PodshedError, match=r"output out failed$"):
        await read(
            {"kind": "List", "items": [{"kind": "Secret", "a": "hunter2"}]}, jq_filter=".items[0].a + 1"
        )


@pytest.mark.parametrize("how", [{"json_path": "{.a}"}, {"jq_filter": ".a"}])
async def test_a_stored_output_may_be_as_large_as_a_config_map(how):
    assert len(await read({"a": "x" * 2**20}, to_config_map="a", **how)) == 2**20
    with pytest.raises(PodshedError, match="1 MiB"):
        await read({"a": "é" * 2**20}, to_secret="a", **how)


async def test_a_jq_filter_cannot_read_the_callers_environment(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    assert await read(jq_filter="[$ENV.TOKEN, env.TOKEN]") == "[null,null]"


async def test_a_jq_filter_that_never_ends_is_stopped(monkeypatch):
    for endless in ('repeat("x")', 'repeat("")'):
        with pytest.raises(PodshedError, match="too large"):
            await read(jq_filter=endless)
    monkeypatch.setattr(outputs, "JQ_SECONDS", 0.3)
    with pytest.raises(PodshedError, match="ran for over"):
        await read(jq_filter="until(false; .)")


async def test_a_failing_jq_filter_gives_jqs_reason():
    with pytest.raises(PodshedError, match="output out failed: Cannot index array"):
        await read(jq_filter=".items.name")


@pytest.mark.parametrize("how", [{"json_path": "{.a}"}, {"jq_filter": ".a"}])
async def test_an_output_is_whole_up_to_the_limit_and_an_error_past_it(how):
    fits = "x" * (MAX_OUTPUT_BYTES - len('{"out":""}'))
    assert await read({"a": fits}, **how) == fits
    with pytest.raises(PodshedError, match=f"output out is too large.*{MAX_OUTPUT_BYTES} bytes"):
        await read({"a": fits + "x"}, **how)


@pytest.mark.parametrize(
    ("given_outputs", "words"),
    [
        ([Output("a", json_path=".metadata.name")], "in braces"),
        ([Output("a", json_path="{.a}{.b")], "in braces"),
        ([Output("a", json_path="{metadata.name}")], "starts with a dot"),
        ([Output("a", json_path="{.a[}")], "can't parse the jsonPath of output a"),
        ([Output("a", json_path="{.n}{end}")], "has no {range}"),
        ([Output("a", json_path="{range @}" * 99)], "nested more than 20"),
        ([Output("a", "{.a}", to_config_map="b", to_secret="b")], "not both"),
        ([Output("a", jq_filter=".a |")], "can't parse the jqFilter of output a"),
        ([Output("a")], "exactly one"),
        ([Output("a", "{.a}"), Output("a", "{.b}")], "two outputs"),
    ],
)
def test_an_output_that_cannot_be_parsed_is_refused(given_outputs, words):
    with pytest.raises(PodshedError, match=words):
        parse_outputs(given_outputs)


@given(st.text("abc019_-./", min_size=1))
async def test_any_label_key_can_be_reached_by_escaping_its_dots(key):
    escaped = key.replace(".", "\\.")
    assert await read({"labels": {key: "found"}}, json_path=f"{{.labels.{escaped}}}") == "found"


@given(st.lists(st.sampled_from([*"{}[]().*?@'\"\\:,=0$ ", "items", "n"])).map("".join))
async def test_any_json_path_is_refused_or_gives_text(path):
    with suppress(PodshedError):
        assert isinstance(await read(json_path=f"{{.{path}}}", warn=print), str)


@given(st.text(min_size=1), st.integers(1, 2000))
def test_the_largest_result_fits_a_termination_message_as_one_safe_line(text, times):
    largest = {"a": "x" * (MAX_OUTPUT_BYTES - len('{"a":""}'))}
    result = Result("Succeeded", brief(text * times), largest)
    encoded = msgspec.json.encode(result)
    assert len(encoded) <= 4096
    assert not set(result.message) & set("\x1b\r\n")
    assert read_result(encoded.decode()) == result
