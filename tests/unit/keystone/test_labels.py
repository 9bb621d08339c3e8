import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.keystone import problems as reported
from podshed.keystone.labels import parse_codes
from tests.unit.keystone.pods import CODES, FINISH_WITH, KEYSTONE, at, container, pod

spaces = st.sampled_from(["", " ", "\t", "\r\n"])


def problems(subject):
    return [each.message for each in reported.problems(subject, at(0))]


@given(st.lists(st.tuples(spaces, st.integers(0, 255), spaces), min_size=1))
def test_a_list_of_codes_reads_the_same_however_it_is_spaced(parts):
    text = ",".join(f"{before}{code}{after}" for before, code, after in parts)
    assert parse_codes(text) == {code for _, code, _ in parts}


@given(st.text() | st.text("0123456789, -"))
def test_any_text_is_either_codes_or_a_mistake_that_is_safe_to_print(text):
    codes, said = parse_codes(text), problems(pod(annotations={CODES + "guard": text}))
    assert codes in (None, "any", "failure") or set() < codes <= set(range(256))
    assert len(said) == (codes is None)
    assert not any("\x1b" in line or "\n" in line or len(line) > 256 for line in said)


@pytest.mark.parametrize(
    "text", ["", "42,", "256", "-1", "1-5", "42 43", "4_2", "٤٢", "any,1", "1," * 1000 + "1"]
)
def test_these_are_not_codes(text):
    assert parse_codes(text) is None


def test_words_and_the_longest_list_are_read():
    assert (parse_codes(" Any\n"), parse_codes("FAILURE")) == ("any", "failure")
    assert parse_codes(", ".join(map(str, range(256)))) == set(range(256))


INIT = (container("setup", kind="init"), container("main"))


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (pod(labels={KEYSTONE: "gaurd"}), 'names "gaurd", but there is no such container'),
        (pod(labels={KEYSTONE: "gaurd"}, annotations={CODES + "gaurd": "1"}), "Choose from: main, guard"),
        (pod(annotations={CODES + "mian": "1"}), "keystone.podshed.dev/mian names no container"),
        (pod(labels={}, annotations={CODES + "guard": "1"}), "without the label podshed.dev/keystone"),
        (pod(labels={}, annotations={KEYSTONE: "guard"}), "Make it a label"),
        (pod(policy="OnFailure", annotations={CODES + "guard": "failure"}), "only a listed code counts"),
        (pod(*INIT, labels={KEYSTONE: "setup"}, annotations={CODES + "setup": "0"}), "only a failure counts"),
        (pod(labels={FINISH_WITH: "main"}), "no effect under restartPolicy Always"),
        (pod(labels={FINISH_WITH: "mian"}, policy="Never"), "no such container"),
        (pod(*INIT, labels={FINISH_WITH: "setup"}, policy="Never"), "that is an init container"),
        (
            pod(labels={FINISH_WITH: "main"}, policy="Never"),
            "won't finish with main but also waits for guard",
        ),
    ],
)
def test_each_problem_is_named_once(subject, words):
    (said,) = problems(subject)
    assert words in said


def test_pods_without_a_mistake_have_no_problem():
    converted = (container("guard", kind="sidecar"), container("main"))
    assert problems(pod(labels={})) == []
    assert problems(pod(annotations={CODES + "guard": "42", CODES + "main": "failure"})) == []
    assert problems(pod(*converted, labels={KEYSTONE: "guard", FINISH_WITH: "main"}, policy="Never")) == []
