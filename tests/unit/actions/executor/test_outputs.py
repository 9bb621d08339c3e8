import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.actions.executor import outputs
from podshed.actions.executor.outputs import parse_outputs, read_outputs
from podshed.actions.results import MAX_OUTPUT_BYTES, Result, brief, read_result
from podshed.actions.spec import Output
from podshed.errors import PodshedError

FOUND = {"items": [{"n": 1, "name": "ü"}, {"n": 2.5, "name": "b"}], "none": None}


async def read(found=FOUND, **how):
    return (await read_outputs(parse_outputs([Output("out", **how)]), found))["out"]


@pytest.mark.parametrize(
    ("program", "text"),
    [(".items[].name", "ü\nb"), (".items[0]", '{"n":1,"name":"ü"}'), (".absent", "null"), ("empty", "")],
)
async def test_a_jq_filter_gives_raw_strings_and_compact_json_one_a_line(program, text):
    assert await read(jq_filter=program) == text


async def test_a_json_path_can_compare_with_a_decimal_number():
    assert await read(json_path="{.items[?(@.n > 1.5)].name}") == "b"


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
        ([Output("a", json_path="{range .items[*]}{.n}{end}")], "Use a jqFilter"),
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
    try:
        readers = parse_outputs([Output("out", json_path=f"{{.{path}}}")])
    except PodshedError:
        return
    assert isinstance(await readers[0].read(FOUND), str)


@given(st.text(min_size=1), st.integers(1, 2000))
def test_the_largest_result_fits_a_termination_message_as_one_safe_line(text, times):
    largest = {"a": "x" * (MAX_OUTPUT_BYTES - len('{"a":""}'))}
    result = Result("Succeeded", brief(text * times), largest)
    encoded = msgspec.json.encode(result)
    assert len(encoded) <= 4096
    assert not set(result.message) & set("\x1b\r\n")
    assert read_result(encoded.decode()) == result
