import tracemalloc

import pytest

from podshed.errors import PodshedError
from podshed.yamltext import writer
from podshed.yamltext.limits import shared_allowance
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

MIB = "x" * 2**20
SIX_MIB = f"a: &a {MIB}\nb: [{'*a,' * 6}]\n"
LINES = "  x\n" * 50_000
ALIASES = "aliases expand to more than 16 MiB"


def deep(inner):
    return '{"k": ' * 190 + inner + "}" * 190


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f"a: &a [{'x,' * 300}]\nb: {deep('[' + '*a,' * 300 + ']')}", id="indentation"),
        pytest.param(f"a: &a |\n{LINES}b: {deep('*a')}", id="lines"),
        pytest.param(f"a: &a x # {MIB}\nb: [{'*a,' * 20}]", id="comments"),
        pytest.param(f"a: &a\n  k: # {MIB}\n  - x\nb: [{'*a,' * 20}]", id="comments of keys"),
        pytest.param(f"%TAG !e! {MIB}\n---\nb: [{'!e!a x,' * 20}]", id="tags"),
        pytest.param("---\n".join([SIX_MIB] * 3), id="documents"),
    ],
)
def test_all_that_an_alias_repeats_counts_toward_the_allowance(text):
    with pytest.raises(PodshedError, match=ALIASES):
        read_documents(text, "f.yaml")


def test_files_share_one_allowance_inside_the_block_and_only_there():
    with shared_allowance():
        read_documents(SIX_MIB, "first.yaml")
        read_documents(SIX_MIB, "second.yaml")
        with pytest.raises(PodshedError, match=f"third.yaml:2: {ALIASES}"):
            read_documents(SIX_MIB, "third.yaml")
    assert all(read_documents(SIX_MIB, "f.yaml") for _ in range(3))


def test_lines_with_tabs_do_not_make_aliases_expand_again_and_again():
    with pytest.raises(PodshedError, match=r"f\.yaml:5: "):
        read_documents(SIX_MIB + "\t\n" * 1000, "f.yaml")


def test_a_long_list_deep_in_flow_style_is_refused_before_its_end():
    with pytest.raises(PodshedError, match=r"f\.yaml:1: once indented, .* limit of 128 MiB"):
        read_documents("z: " + deep("[" + "x," * 400_000 + "*never]"), "f.yaml")


@pytest.mark.parametrize("inner", [["x"] * 10_000, "x\n" * 10_000], ids=["entries", "lines"])
def test_too_much_output_is_refused_before_it_takes_up_memory(inner, monkeypatch):
    for _ in range(190):
        inner = {"k": inner}
    monkeypatch.setattr(writer, "MAX_BYTES", 8 * 2**20)
    tracemalloc.start()
    try:
        with pytest.raises(PodshedError, match="larger than the limit of 8 MiB"):
            write_documents([inner] * 3)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_the_limit_on_output_counts_bytes(monkeypatch):
    monkeypatch.setattr(writer, "MAX_BYTES", 12)
    assert len(write_documents([{"a": "ééé"}])) == 12
    with pytest.raises(PodshedError, match="larger than the limit"):
        write_documents([{"a": "éééé"}])
