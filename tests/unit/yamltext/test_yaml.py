import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.yamltext.comments import restore_comments
from podshed.yamltext.nodes import Block, DoubleQuoted, SingleQuoted
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents


def again(text, **options):
    return write_documents(read_documents(text, "f.yaml"), **options).decode()


@pytest.mark.parametrize(
    "value",
    [
        *("on", "no", "y", "0755", "0o14", "1e3", "1.10", "1_000", "=", "~", "null", "12:30", "2001-12-14"),
        *(
            "'on'",
            '"0755"',
            "'it''s'",
            "!!str 12",
            "!Ref x",
            "größe 😀",
            '"größe 😀"',
            "-1",
            "a#b",
            "[]",
            "{}",
        ),
        "word " * 100 + "end",
        "|\n  one \n\n  \ttwo",
        "|-\n  one",
        "|+\n  one\n",
    ],
)
def test_a_value_comes_out_as_it_was_written(value):
    text = f"key: {value}\nlist:\n- {value}\n"
    assert again(text) == text


def test_an_unquoted_value_stays_unquoted_outside_its_flow_map():
    assert again("a: {t: 12:30, e: , u: http://x:1}") == "a:\n  t: 12:30\n  e:\n  u: http://x:1\n"


def test_anchors_and_merges_are_expanded_with_yamls_precedence():
    text = "a: &a {x: on, y: 1}\nb: &b {y: 2, z: 2}\nc: {z: 3, <<: [*a, *b]}\nd: *a\n"
    assert yaml.safe_load(again(text)) == yaml.safe_load(text)
    assert "*" not in again(text)


def test_setter_comments_are_kept_for_functions():
    text = "é: ü # kpt-set: ${a}\nlist: # kpt-set: ${b}\n- x # c\nflow: [y] # kpt-set: ${d}\nq: 'a # b'\n"
    assert again(text, comments=True) == text.replace("[y] # kpt-set: ${d}", "# kpt-set: ${d}\n- y")
    assert "kpt-set" not in again(text)


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("a: | # c\n  x # y\n", None),
        ("a: !!binary |- # c\n  eA==\n", None),
        ("a:\n- | # c\n  x\n- y\n", None),
        ("a: # c\nb: [] # d\ne: {} # f\n", None),
        ("a: &x >- # c\r\n  x\r\n  y\r\n", "a: |- # c\n  x y\n"),
        ("a: # c\n  |\n  x\n", "a: | # c\n  x\n"),
        ("a: &x # c\n- y\n", "a: # c\n- y\n"),
        ("'a' : # c\n- y\n", "'a': # c\n- y\n"),
        ("a: [ # c\n  x, # d\n  y # e\n]\n", "a: # c\n- x # d\n- y # e\n"),
        ("a: {x: y} # c\nb: z\n", "a: # c\n  x: y\nb: z\n"),
        ("a:\n- [x] # c\n- {y: z} # d\nb:\n- w\n", "a:\n- # c\n  - x\n- # d\n  y: z\nb:\n- w\n"),
        ("a: &x y # c\nb: *x\n", "a: y # c\nb: y # c\n"),
        ("a: 'x\n  y' # c\n", "a: 'x y' # c\n"),
    ],
)
def test_a_comment_stays_with_its_value_in_every_style(text, sent):
    assert again(text, comments=True) == (sent or text)
    assert "# c" not in again(text)


def test_comments_that_a_function_lost_are_put_back_in_their_places():
    [old] = read_documents("a: x # 1\nb: # 2\n- y # 3\n- z # 4\n- c: w # 5\nd: v # 6\ne: u # 7\n", "old")
    [new] = read_documents('{"a": "changed", "b": ["y", "other", {"c": 1}, "more"], "f": "new"}', "new")
    new |= read_documents("d: v # its own", "new")[0]
    assert write_documents([restore_comments(old, new)], comments=True).decode() == (
        'a: changed # 1\nb: # 2\n- "y" # 3\n- other\n- c: 1 # 5\n- more\nf: new\nd: v # its own\n'
    )


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfa: 1\nb: |\n  x\nc: 2\n",
        b"a: 1\r\nb: |\r\n  x\r\nc: 2\r\n",
        b"a: 1\t# x\ty\n\t# z\nb: |\n  x\n\t# z\nc: 2\n \t\n",
        b"---\n# only a comment\n---\n\xef\xbb\xbfa: 1\nb: |\n  x\nc: 2\n...\n",
        "a: 1\nb: |\n  x\nc: 2\n".encode("utf-16"),
    ],
)
def test_a_file_saved_another_way_reads_the_same(saved):
    assert again(saved) == "a: 1\nb: |\n  x\nc: 2\n"


def test_json_keeps_its_types_and_its_emoji():
    text = '{"a": "on", "b": 1e3, "c": "\\ud83d\\ude00", "d": null, "e": "word", "f": "1"}'
    assert again(text) == 'a: "on"\nb: 1e3\nc: "😀"\nd: null\ne: word\nf: "1"\n'


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2\n", "f.yaml:2: the key 'a' is given twice"),
        ("a:\n\tb: 1\n", "f.yaml:2: this line is indented with a tab"),
        ("a: 1\nb: *gone\n", "f.yaml:2: .gone refers to no anchor"),
        ("a:\xa01\nb: 2\n", "there is a no-break space"),
        ("a: &a [*a]\n", "refers to no anchor"),
        ("a: 1\nb: \x01\n", "f.yaml:2: YAML allows no control codes"),
        (b"a: 1\nb: \xe9\n", "f.yaml:2: this is not UTF-8"),
        ("? [a]\n: b\n", "a key must be text"),
        pytest.param("[" * 300 + "]" * 300, "nested more than 200 deep", id="deep"),
        pytest.param('{"a":' * 100_000, "nest", id="deep JSON"),
        pytest.param(BOMB, "aliases expand to more than 16 MiB", id="bomb"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(text, message):
    with pytest.raises(PodshedError, match=message):
        read_documents(text, "f.yaml")


def test_in_manifests_the_last_of_two_keys_counts_with_a_warning():
    warnings = []
    assert read_documents("a: 1\na: 2\n", "f.yaml", warnings.append) == [{"a": "2"}]
    assert warnings == ["f.yaml:2: the key 'a' is given twice; the last one counts"]


awkward = st.text(" \t\n\r-?:#'\"|>&*!%@`[]{},.\\\x85\u2028\ufeffaé1=~") | st.text() | st.just("k" * 1100)
styled = st.builds(
    lambda style, text: style(text), st.sampled_from([str, Block, SingleQuoted, DoubleQuoted]), awkward
)


def trees(leaves, keys=awkward):
    nested = st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )
    return st.dictionaries(keys, nested, max_size=3)


@settings(max_examples=400)
@given(trees(styled, styled))
def test_any_text_in_any_style_reads_back_the_same(tree):
    written = write_documents([tree])
    assert yaml.load(written, yaml.CSafeLoader) == tree
    assert read_documents(written, "f.yaml") == [tree]


@settings(max_examples=300)
@given(
    trees(awkward | st.integers() | st.booleans() | st.none() | st.dates()),
    st.booleans(),
    st.sampled_from([None, "'", '"', "|", ">"]),
)
def test_whatever_pyyaml_writes_keeps_its_meaning(tree, flow, style):
    text = yaml.safe_dump(tree, default_flow_style=flow, default_style=style, width=20)
    assert yaml.load(again(text), yaml.CSafeLoader) == yaml.load(text, yaml.CSafeLoader)


@given(trees(awkward | st.integers() | st.booleans() | st.none()))
def test_any_json_keeps_its_meaning(tree):
    assert yaml.load(again(json.dumps(tree)), yaml.CSafeLoader) == tree


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from([*" \t\n-?:#'\"|>[]{},a", "&a ", "*a", "<<: ", "a: ", "- ", "!t ", "---\n"])
    ).map("".join)
)
def test_any_input_is_refused_or_survives_a_round_trip(text):
    try:
        documents = [{"root": document} for document in read_documents(text, "f.yaml")]
    except PodshedError as error:
        assert str(error).startswith("f.yaml:")  # noqa: PT017
    else:
        written = write_documents(documents, comments=True)
        assert write_documents(read_documents(written, "again"), comments=True) == written
