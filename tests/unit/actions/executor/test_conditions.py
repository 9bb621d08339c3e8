import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.actions.executor.conditions import MAX_LENGTH, Conditions, parse_condition
from podshed.errors import PodshedError

JOB = {
    "metadata": {"generation": 2, "labels": {"example.com/team": "a", "in": "notin"}},
    "spec": {"suspend": False, "nothing": None, "ratio": 1.5},
    "status": {
        "succeeded": 2,
        "text": "10",
        "conditions": [{"type": "Held", "status": "False"}, {"type": "Ready", "status": "True"}],
        "containers": [{"state": {"code": 3}, "name": "main"}],
    },
}


def conditions(success="", failure=""):
    return Conditions(parse_condition(success, "success"), parse_condition(failure, "failure"))


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("status.succeeded > 1", True),
        ("status.succeeded>2", False),
        ("status.succeeded < 3", True),
        ("status.text > 9", True),
        ("spec.ratio > 1", False),
        ("status.failed < 1", False),
        ("status.succeeded = 2", True),
        ("status.succeeded == 02", False),
        ("status.succeeded != 2", False),
        ("status.failed != 2", True),
        ("status.succeeded in (1, 2)", True),
        ("status.succeeded notin (1,2)", False),
        ("status.failed in (1)", False),
        ("status.failed notin (1)", True),
        ("status.succeeded", True),
        ("! status.succeeded", False),
        ("!status.failed", True),
        ("spec.suspend == false", True),
        ("spec.suspend == False", False),
        ("spec.nothing, spec.nothing =", True),
        ("status.failed =", False),
        ("metadata.labels.in in (notin)", True),
        ("status.conditions.1.type == Ready", True),
        ("status.conditions.2", False),
        ("status.succeeded.deeper", False),
        ("status.succeeded > 0,\r\n  !status.failed\r\n", True),
        ("status.conditions[type=Ready].status == True", True),
        ("status.conditions[ type == Held ].status == True", False),
        ("!status.conditions[type=Failed]", True),
        ("status.conditions[0].type == Held", True),
        ("status.containers[state.code=3].name == main", True),
        (r"metadata.labels.example\.com/team == a", True),
    ],
)
def test_a_requirement_means_what_a_label_selector_means(text, holds):
    assert conditions(text).are_met(JOB) is holds


def test_a_comma_is_and_for_success_but_or_for_failure():
    text = "status.failed > 0, status.succeeded > 0"
    assert not conditions(success=text).are_met(JOB)
    assert conditions(failure=text).failed_by(JOB).text == "status.succeeded > 0"


def test_a_failure_condition_alone_is_checked_once():
    assert conditions(failure="status.failed > 0").are_met(JOB)


@pytest.mark.parametrize("observed", [1, "1"])
def test_a_status_for_an_earlier_generation_neither_succeeds_nor_fails(observed):
    stale = {**JOB, "status": {**JOB["status"], "observedGeneration": observed}}
    for text in ("status.succeeded > 0", "!status.failed"):
        assert not conditions(success=text).are_met(stale)
        assert not conditions(failure=text).failed_by(stale)
        assert not conditions(failure=text).are_met(stale)
    assert conditions("spec.suspend == false").are_met(stale)
    assert conditions("status.succeeded").seen(stale) == "status.succeeded is 2 (from before the change)"


def reported(generation, observed, **items):
    """Each item is a condition's status and its observedGeneration."""
    listed = [
        {"type": kind, "status": truth, "observedGeneration": at} for kind, (truth, at) in items.items()
    ]
    return {
        "metadata": {"generation": generation},
        "status": {"observedGeneration": observed, "conditions": listed},
    }


CONVENTIONS = {
    "Flux, not yet seen": (reported(1, -1), None),
    "Flux, failed at first": (reported(1, -1, Ready=("False", 1)), False),
    "Flux, failed after a change": (reported(3, 2, Ready=("False", 3)), False),
    "Flux, changed since it failed": (reported(3, -1, Ready=("False", 2)), None),
    "Flux, changed since it was ready": (reported(3, 2, Ready=("True", 2)), None),
    "Flux, ready": (reported(3, 3, Ready=("True", 3)), True),
    "a first failure with no number of its own": (reported(1, -1, Ready=("False", None)), False),
    "a status that has moved on before its condition": (reported(3, 3, Ready=("True", 2)), None),
    "cert-manager, changed": (reported(2, None, Ready=("True", 1)), None),
    "cert-manager, ready": (reported(2, None, Ready=("True", 2)), True),
    "Crossplane, changed": (reported(2, None, Ready=("True", None), Synced=("True", 1)), None),
    "Crossplane, ready": (reported(2, None, Ready=("True", None), Synced=("True", 2)), True),
    "Crossplane, with no numbers": (reported(2, None, Ready=("True", None), Synced=("True", None)), True),
}


@pytest.mark.parametrize(("found", "verdict"), CONVENTIONS.values(), ids=CONVENTIONS)
def test_a_controllers_verdict_counts_once_it_is_about_the_present_spec(found, verdict):
    ready = "status.conditions[type=Ready].status"
    both = conditions(f"{ready} == True", f"{ready} != True")
    assert (both.are_met(found), bool(both.failed_by(found))) == (verdict is True, verdict is False)


def test_each_item_of_a_list_has_its_own_observed_generation():
    items = [
        {"type": "Stalled", "status": "True", "observedGeneration": 1},
        {"type": "Ready", "status": "True", "observedGeneration": 2},
    ]
    found = {**JOB, "status": {"conditions": items}}
    both = conditions(*(f"status.conditions[type={kind}].status == True" for kind in ("Ready", "Stalled")))
    assert not both.failed_by(found)
    assert both.are_met(found)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a >= 1", "a whole number at character 4"),
        ("a > 1.5", "a comma or the end"),
        ('a == "x"', "without quotes"),
        ("a == x && b == y", "a comma or the end"),
        ("a == Not Ready", "a comma or the end"),
        ("a,", "the name of a field"),
        (".a == 1", "the name of a field"),
        ("!a == 1", "a comma or the end"),
        ("a in x", "expected ("),
        ("a in (x", "a comma or )"),
        ("a[type]", "as in [type=Ready]"),
        ("a[type=Ready", "expected ]"),
        ("a" * (MAX_LENGTH + 1), "longer than"),
    ],
)
def test_a_condition_that_cannot_be_parsed_is_refused_with_the_place(text, words):
    with pytest.raises(PodshedError, match="successCondition") as error:
        parse_condition(text, "successCondition")
    assert words in str(error.value)


@given(st.lists(st.sampled_from([*"a0.,!=<>()[] \\'-", "in", "notin", "status", "conditions"])).map("".join))
def test_any_text_is_refused_or_parses_to_something_that_can_be_evaluated_and_parsed_again(text):
    try:
        requirements = parse_condition(text, "it")
    except PodshedError:
        return
    assert Conditions(requirements).are_met(JOB) in (True, False)
    assert parse_condition(",".join(each.text for each in requirements), "it") == requirements


@given(st.integers(-(10**18), 10**18), st.integers(-(10**18), 10**18))
def test_exactly_one_of_less_equal_and_greater_holds_for_whole_numbers(value, bound):
    verdicts = [conditions(f"n {operator} {bound}").are_met({"n": value}) for operator in "<=>"]
    assert verdicts == [value < bound, value == bound, value > bound]
