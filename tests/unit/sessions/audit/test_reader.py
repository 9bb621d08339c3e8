import base64
import gzip
import json
import tracemalloc
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.policy.match import command_matches
from podshed.sessions.audit.compression import TooLarge, pieces_of
from podshed.sessions.audit.intake import BODY_BYTES, read_body
from podshed.sessions.audit.reader import Reader, Tally
from podshed.sessions.audit.splitter import RECORD_CHARACTERS, split
from podshed.sessions.entry import program_name
from tests.unit.damage import damaged
from tests.unit.sessions.audit import samples
from tests.unit.sessions.audit.samples import FORMS, SKIPPED, STARTED, aks, event_list, gke, lines, pretty

event = partial(samples.event, at=datetime(2030, 1, 1, tzinfo=UTC))
EVENTS = [
    event(STARTED, session="a", user="zoë"),
    event(session="a", user="zoë"),
    event(session="b", code=403),
]
IDS = ["a", "a", "b"]


def read(data, piece=None):
    reader = Reader()
    pieces = (data[at : at + piece] for at in range(0, len(data), piece)) if piece else pieces_of(data)
    return list(reader.events(pieces)), reader.tally


def meaning(events):
    return [(e.session_ids, e.person.username, e.object_ref, e.started, e.ended, e.refused) for e in events]


def ids(events):
    return [found for read_event in events for found in read_event.session_ids]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("piece", [None, 1, 7])
def test_every_form_reads_the_same_however_it_is_cut_into_pieces(form, piece):
    events, tally = read(FORMS[form](EVENTS), piece)
    assert meaning(events) == meaning(read(lines(EVENTS))[0])
    assert (ids(events), tally) == (IDS, Tally(accepted=3))


@pytest.mark.parametrize("form", ["lines", "indented array", "indented EventList", "AKS"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: data.decode().encode("utf-16"),
        lambda data: gzip.compress(b"\xef\xbb\xbf" + data) + b"\n",
        lambda data: base64.encodebytes(gzip.compress(data)),
    ],
)
def test_a_file_saved_another_way_reads_the_same(form, saved):
    assert read(saved(FORMS[form](EVENTS))) == read(FORMS[form](EVENTS))


@given(st.sampled_from(["lines", "array", "EventList", "indented EventList", "AKS", "gzip"]), st.data())
def test_a_cut_file_gives_the_records_before_the_cut(form, data):
    whole = FORMS[form]([*EVENTS, *(event(session=f"s{n}", audit_id=f"{n * 7919:x}") for n in range(9))])
    events, tally = read(whole[: data.draw(st.integers(len(whole) * 9 // 10, len(whole)))])
    assert len(events) >= 1
    assert events == read(whole)[0][: len(events)]
    assert tally.unreadable <= 1


@given(st.integers(1, len(json.dumps(EVENTS[0])) - 1))
def test_a_cut_line_costs_that_record_alone(length):
    events, tally = read(lines(EVENTS)[:length] + b"\n" + lines(EVENTS))
    assert (ids(events), tally) == (IDS, Tally(accepted=3, unreadable=1))


@pytest.mark.parametrize(
    "other",
    [
        event("RequestReceived"),
        event(way="log"),
        event(way="portforward"),
        event(code=403),
        event(annotations={SKIPPED: "ignored"}),
        event(pod="../secrets"),
        event(way="ephemeralcontainers", verb="get"),
        event(way="ephemeralcontainers", requestURI="/api?dryRun=All"),
        event(objectRef={**event()["objectRef"], "apiGroup": "example.com"}),
        event(objectRef=None),
        event(objectRef={"resource": "configmaps"}, requestObject=event_list(EVENTS)),
        {"message": "I0101 a line of another log"},
        aks(EVENTS[:1], category="kube-apiserver"),
        gke(event(way="log")),
        gke(event(way="ephemeralcontainers"), labels={"command.gke.io/dryRun": "All"}),
    ],
)
def test_unrelated_records_are_counted_and_skipped(other):
    assert read(lines([other])) == ([], Tally(unrelated=1))


@pytest.mark.parametrize(
    "line",
    [
        b"==> audit.log <==",
        b"\xff\xfe\x00",
        b'{"a":' * 100_000,
        b'{"a":' + b"9" * 10_000 + b"}",
        b'{"a":"' + b"x" * 2 * RECORD_CHARACTERS + b'"}',
        json.dumps(event(stageTimestamp="yesterday")).encode(),
        json.dumps(event(stageTimestamp="9999-12-31T23:59:59-23:00")).encode(),
        json.dumps(event(user="\ud800")).encode(),
        json.dumps({"awslogs": {"data": "H4sI" + "B" * 40}}).encode(),
    ],
    ids=lambda line: repr(line[:20]),
)
def test_an_unreadable_record_is_counted_and_its_neighbours_are_read(line):
    events, tally = read(lines(EVENTS[:1]) + line + b"\n" + lines(EVENTS[1:]))
    assert (ids(events), tally) == (IDS, Tally(accepted=3, unreadable=1))


def test_an_object_inside_a_damaged_record_does_not_pass_for_a_record():
    damaged = pretty({"auditID": "!", "requestObject": {"spec": [event(session="forged")]}}).replace(
        b'"!"', b"!"
    )
    assert ids(read(damaged + b"\n" + pretty(EVENTS))[0]) == IDS


def test_an_empty_file_is_no_error_but_another_kind_of_file_is():
    assert read(b"") == read(b"[]") == read(lines([event_list([])])) == ([], Tally())
    with pytest.raises(PodshedError, match="found no audit record"):
        read(b"user,pod\noncall,web\n")
    with pytest.raises(PodshedError, match="the gzip data is damaged"):
        read(gzip.compress(lines(EVENTS)) + b"more")


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text(max_size=3), _JSON, max_size=3), max_size=4), st.data())
def test_splitting_finds_the_objects_that_a_json_parser_finds(objects, data):
    indent, size = data.draw(st.sampled_from([None, 0, 2])), data.draw(st.integers(1, 50))
    for document in (objects, {"metadata": {"a": "]}"}, "items": objects, "next": [1]}):
        text = json.dumps(document, indent=indent, ensure_ascii=False)
        assert list(split(text[at : at + size] for at in range(0, len(text), size))) == objects


@given(st.sampled_from(sorted(FORMS)), st.lists(st.tuples(st.integers(0), st.binary(max_size=4)), max_size=5))
def test_damage_anywhere_gives_records_or_a_clear_error(form, damage):
    data = bytearray(FORMS[form](EVENTS))
    for place, patch in damage:
        data[place % len(data) : place % len(data) + 2] = patch
    try:
        events, tally = read(bytes(data))
    except PodshedError:
        return
    assert len(events) == tally.accepted <= len(EVENTS)


@pytest.mark.parametrize(
    ("head", "gap", "tail"),
    [(b"", b"\n", b""), (b"[", b",", b"]"), (b'{"kind":"EventList","items":[', b",", b"]}")],
)
def test_memory_stays_flat_however_long_the_file(head, gap, tail):
    record = json.dumps(event(padding="x" * 30_000)).encode()
    reader = Reader()
    tracemalloc.start()
    try:
        count = sum(1 for _ in reader.events(chain([head], repeat(record + gap, 1000), [record, tail])))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1001
    assert peak < 2_000_000


def test_the_limit_on_a_body_covers_every_layer_of_gzip():
    half = samples.in_base64(gzip.compress(b" " * (BODY_BYTES // 2 + 1)))
    assert read_body(lines([{"data": half}])) == ([], Tally())
    with pytest.raises(TooLarge):
        read_body(lines([{"records": [{"data": half}, {"data": half}]}]))


def test_a_gke_entry_that_is_both_first_and_last_ends_nothing():
    [found], _ = read(lines([gke(event(session="a"), operation={"id": "1", "first": True, "last": True})]))
    assert (found.ended, found.refused) == (None, False)


@pytest.mark.parametrize(
    ("label", "program", "is_download"),
    [
        ("tar cf - /var/log/a+b%20.log", "tar", True),
        ("/bin/sh -c tar cf - /x", "sh", False),
        ("tar cf - /x -I sh", "tar", False),
        ("tar cf -\n/x", "tar", False),
        ("tar cf - /x&command=y", "tar", False),
        ("tar cf - /" + "x" * 65_000, "", False),
        ("psql,hunter2", "?", False),
        ("", "", False),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_gkes_command_label_gives_the_program_and_the_words_for_rules(label, program, is_download):
    [found], _ = read(lines([gke(event(), labels={"command.gke.io/command": label})]))
    words = found.parameters.get("command", [])
    assert (program_name(words), command_matches("tar cf - *", words, wary=True)) == (program, is_download)


@pytest.mark.parametrize("group", ["core", "", None])
def test_the_core_group_is_known_by_each_of_its_spellings(group):
    found, _ = read(lines({**each, "objectRef": {**each["objectRef"], "apiGroup": group}} for each in EVENTS))
    assert meaning(found) == meaning(read(lines(EVENTS))[0])
    assert ids(found) == IDS


def test_an_event_that_is_printed_by_mistake_shows_no_arguments():
    assert "hunter2" not in repr(read(lines([event(command=["psql", "hunter2"])])))


@pytest.mark.parametrize("code", [403.0, "403"])
def test_a_status_code_that_a_shipper_has_retyped_is_still_understood(code):
    [found], _ = read(lines([event(session="a", code=code)]))
    assert found.refused


@given(damaged(event()) | damaged(gke(event())) | damaged(aks([event()])))
def test_a_record_with_any_value_in_any_place_costs_its_neighbours_nothing(record):
    found, _ = read(lines([EVENTS[0], record, EVENTS[2]]))
    assert ids(found) == ["a", "b"]
    assert all(each.missed_id and each.parameters is not None for each in found)


@given(st.lists(st.text(), min_size=1, max_size=4))
def test_a_commands_words_are_read_from_the_uri_as_they_were_given(words):
    [found], _ = read(lines([event(command=words)]))
    assert found.parameters["command"] == words


@pytest.mark.parametrize("wrap", [bytes, lambda data: base64.b64encode(data) + b"\n"])
def test_zipped_records_from_a_pipe_are_read_without_waiting_for_more(wrap):
    def pipe():
        yield wrap(gzip.compress(lines(EVENTS) * 100))
        pytest.fail("it waited for more")

    assert ids(islice(Reader().events(pipe()), 300)) == IDS * 100
