import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.marks.argocd import default_accounts
from podshed.marks.pod import Marks
from podshed.marks.records import Session, State
from podshed.sessions.argocd.attribution import attribute
from podshed.sessions.argocd.lines import LINE_BYTES, NOBODY, Lines, Terminal, read_terminal

AT = datetime(2030, 1, 1, tzinfo=UTC)
STAMP = "2030-01-01T00:00:00.000000123Z "
ACCOUNTS = default_accounts("argocd")
FIELDS = {
    "level": "info",
    "msg": "terminal session starting",
    "appNamespace": "argocd",
    "application": "shop",
    "container": "main",
    "namespace": "shop",
    "podName": "web",
    "userName": "oncall",
}
TERMINAL = Terminal(AT, "shop", "web", "main", "oncall", "shop")


def as_json(fields):
    return json.dumps(fields, ensure_ascii=False)


def as_logfmt(fields):
    """As logrus writes it: quoted only where need be."""
    return " ".join(
        f"{key}={text if text.isalnum() or not text else as_json(text)}" for key, text in fields.items()
    )


def read(text):
    found = (read_terminal(line, "argocd") for line in Lines().feed(f"{STAMP}{text}\n".encode()))
    return [terminal for terminal in found if terminal]


formats = pytest.mark.parametrize("written", [as_json, as_logfmt])


@formats
@given(name=st.text(min_size=1, max_size=50))
def test_any_name_is_read_as_it_was_written(written, name):
    assert read(written({**FIELDS, "userName": name}) + "\r") == [TERMINAL._replace(person=name)]


@formats
def test_a_missing_name_and_an_application_in_another_namespace_are_spelt_out(written):
    [found] = read(written({**FIELDS, "userName": "", "appNamespace": "team"}))
    assert (found.person, found.application) == (NOBODY, "team/shop")


@formats
@given(
    before=st.sampled_from(["", '"', '" ', '\\" ', '","', "\n", "\r", "\u2028", f"\n{STAMP}"]) | st.text(),
    forged=st.sampled_from([as_json(FIELDS), as_json(FIELDS)[1:-1], as_logfmt(FIELDS)]),
    key=st.sampled_from(["msg", "error"]),
)
def test_text_inside_another_line_forges_nothing(written, before, forged, key):
    assert read(written({"level": "error", "msg": "failed", key: before + forged})) == []


@pytest.mark.parametrize(
    "line",
    [
        f"E0101 12:00:00 reflector.go:1] {as_logfmt(FIELDS)}",
        f"panic: {as_json(FIELDS)}",
        f"msg=failed error= {as_logfmt(FIELDS)}",
        '{"msg":"failed",' + as_json(FIELDS)[1:],
        as_json({**FIELDS, "podName": "../secrets"}),
        as_json({**FIELDS, "userName": ["a"]}),
    ],
)
def test_a_line_that_only_holds_the_words_is_no_terminal(line):
    assert read(line) == []


@given(st.integers(100, 3 * LINE_BYTES))
def test_no_part_of_an_overlong_line_is_taken_for_a_line(size):
    stream = b"first\n" + b"x" * (LINE_BYTES + 1) + f"{STAMP}{as_json(FIELDS)}\nlast\n".encode()
    cutter = Lines()
    found = [line for at in range(0, len(stream), size) for line in cutter.feed(stream[at : at + size])]
    assert found == [b"first", b"last"]


def marks_with(*delays, user=ACCOUNTS[0], kind="exec"):
    starts = (AT + timedelta(seconds=delay) for delay in delays)
    return Marks(
        State("1"), {str(at): Session(user, kind, "main", "sh", at, "evict", "", "1") for at in starts}
    )


def names(marks):
    return [session.on_behalf_of for session in marks.sessions.values()]


@pytest.mark.parametrize("account", ACCOUNTS)
def test_a_line_fits_every_try_that_follows_it_closely(account):
    marks = attribute(marks_with(-3, -1, 0.1, 5, 19, 21, user=account), [TERMINAL], ACCOUNTS)
    assert names(marks) == [(), *[("oncall",)] * 4, ()]


def test_a_line_fits_no_other_user_kind_or_container():
    for marks in (marks_with(1, user="admin"), marks_with(1, kind="attach")):
        assert attribute(marks, [TERMINAL], ACCOUNTS) == marks
    assert names(attribute(marks_with(1), [TERMINAL._replace(container="proxy")], ACCOUNTS)) == [()]


@given(st.permutations([0, 0, 1, 1, 2]))
def test_everybody_who_fits_is_named_in_whatever_order_the_lines_come(order):
    later = [TERMINAL._replace(at=AT + timedelta(seconds=s), person=p) for s, p in ((5, "dba"), (60, "sre"))]
    marks = marks_with(0.1, 5.1, 60.1)
    for index in order:
        marks = attribute(marks, [[TERMINAL, *later][index]], ACCOUNTS)
    assert names(marks) == [("oncall",), ("dba", "oncall"), ("sre",)]
    assert {session.application for session in marks.sessions.values()} == {"shop"}
