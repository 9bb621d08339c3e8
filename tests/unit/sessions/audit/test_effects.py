import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.eviction.schedule import due_of
from podshed.kube.objects import Pod, PodStatus
from podshed.marks.pod import read_marks
from podshed.marks.summary import MAX_SESSIONS, fold
from podshed.policy.parser import parse_policy
from podshed.sessions.admission import webhook
from podshed.sessions.audit.effects import Circumstances, apply_event
from podshed.sessions.audit.reader import Reader
from podshed.sessions.audit.records import SESSION_KEYS, SKIPPED_KEYS
from podshed.sessions.ends.evidence import end_idle_streams, open_sessions
from podshed.sessions.entry import Entry, judge
from tests.unit.sessions.audit.samples import COMPLETE, STARTED, event, gke, lines

CREATED = datetime(2030, 1, 1, tzinfo=UTC)
RULES = [
    {"name": "robots", "match": {"groups": ["robots"]}, "action": "ignore"},
    {"name": "downloads", "match": {"commands": ["tar cf - *"]}, "action": "ignore"},
    {"name": "readers", "match": {"users": ["reader"]}, "action": "mark"},
]
POLICY = parse_policy(json.dumps({"action": "evict", "rules": RULES}))


def second(number):
    return CREATED + timedelta(seconds=number)


NOW = second(5000)


def make_pod(*debug_containers):
    metadata = {"name": "web", "namespace": "shop", "uid": "1", "creationTimestamp": CREATED}
    spec = {"containers": [{"name": "main"}], "ephemeralContainers": [{"name": n} for n in debug_containers]}
    return msgspec.convert({"metadata": metadata, "spec": spec}, Pod)


POD = make_pod()
CLEAN = read_marks(POD.metadata)


def admitted(marks, session_id, start=10, user="oncall", kind="exec", container="main"):
    entry = Entry(kind, user, (), container, ["sh"], second(start))
    return marks.with_session(session_id, judge(entry, POD, POLICY))


def record(stage=COMPLETE, start=10, end=20, **fields):
    return event(stage, received=second(start), at=second(start if stage == STARTED else end), **fields)


def after(marks, *records, pod=POD):
    for found in Reader().events([lines(records)]):
        marks = apply_event(found, pod, marks, Circumstances(POLICY, NOW))
    return marks


def ends(marks):
    return [(session.ended, session.ended_by) for session in marks.sessions.values()]


def test_the_keys_that_are_read_are_those_that_the_webhook_returns():
    assert {key.partition("/")[2] for key in SESSION_KEYS} == {webhook.SESSION_ANNOTATION}
    assert {key.partition("/")[2] for key in SKIPPED_KEYS} == {webhook.SKIPPED_ANNOTATION}


@pytest.mark.parametrize("key", SESSION_KEYS)
def test_an_end_closes_its_own_session_alone(key):
    marks = after(admitted(admitted(CLEAN, "a"), "b"), record(annotations={key: "a"}))
    assert ends(marks) == [(second(20), "audit"), (None, None)]


def test_neither_an_audit_id_nor_another_webhook_can_name_a_session():
    marks = admitted(CLEAN, "a")
    forged = record(audit_id="a", annotations={"evil.sessions.podshed.dev/session": "a"})
    assert after(marks, forged).sessions["a"].open
    assert after(marks, record(audit_id="a", code=403)) == marks


@pytest.mark.parametrize("stage", [STARTED, COMPLETE])
def test_a_record_that_carries_an_id_never_creates_a_session(stage):
    assert after(CLEAN, record(stage, session="a")) == CLEAN


def test_an_end_is_never_in_the_future_or_before_the_start():
    marks = admitted(admitted(CLEAN, "a"), "b")
    marks = after(marks, record(session="a", end=10**6), record(session="b", start=5, end=6))
    assert ends(marks) == [(NOW, "audit"), (second(10), "audit")]


def test_a_refused_websocket_is_taken_back_and_the_spdy_request_after_it_stays():
    only_spdy = admitted(CLEAN, "spdy")
    assert after(admitted(only_spdy, "socket"), record(session="socket", code=400)) == only_spdy


def test_taking_back_the_last_session_cancels_the_eviction_but_leaves_a_taint_alone():
    due = replace(admitted(CLEAN, "a"), evict_at=NOW, blocked="paused")
    assert after(due, record(session="a", code=403)) == CLEAN
    tainted = replace(due, taint="evict")
    assert after(tainted, record(session="a", code=403)) == tainted.without_session("a")


def test_a_panic_ends_the_session_and_does_not_erase_it():
    marks = after(admitted(CLEAN, "a"), record("Panic", session="a", code=500))
    assert ends(marks) == [(second(20), "audit")]


def test_a_debug_session_outlasts_its_request_and_the_refusal_of_an_earlier_try():
    marks = admitted(CLEAN, "debug-1", kind="debug", container="probe")
    allowed, refused = (
        record(way="ephemeralcontainers", session="debug-1", code=code) for code in (200, 403)
    )
    assert after(marks, allowed, refused, pod=make_pod("probe")) == marks
    assert after(marks, refused) == CLEAN


def test_a_missed_debug_request_gets_the_first_container_that_was_not_there_before_it():
    missed = record(way="ephemeralcontainers", code=200, requestURI="/api")
    assert after(CLEAN, missed) == CLEAN
    old = {"name": "old", "state": {"running": {"startedAt": second(5)}}}
    status = msgspec.convert({"ephemeralContainerStatuses": [old]}, PodStatus)
    pod = msgspec.structs.replace(
        make_pod("old", "known", "podshed-witness-1", "new", "newer"), status=status
    )
    marks = after(admitted(CLEAN, "debug-1", kind="debug", container="known"), missed, missed, pod=pod)
    assert [session.container for session in marks.sessions.values() if session.open] == ["known", "new"]


def test_a_missed_exec_is_recorded_under_the_impersonated_user_and_without_arguments():
    missed = record(user="admin", impersonatedUser={"username": "oncall"}, command=["/bin/psql", "hunter2"])
    [session] = after(CLEAN, missed).sessions.values()
    assert (session.user, session.container, session.program) == ("oncall", "main", "psql")
    assert (session.started, session.ended, session.action) == (second(10), second(20), "evict")


def test_a_missed_exec_names_the_person_behind_a_shared_role():
    user = {"username": "admins", "extra": {"sessionName": ["ann"], "accessKeyId": ["ASIA1"]}}
    [session] = after(CLEAN, record() | {"user": user}).sessions.values()
    assert session.user_extra == {"sessionName": "ann"}


def test_rules_apply_to_a_missed_exec_as_the_api_server_read_it():
    assert after(CLEAN, record(command=["tar", "cf", "-", "/a b"])) == CLEAN
    assert after(CLEAN, record(impersonatedUser={"username": "r", "groups": ["robots"]})) == CLEAN
    dropped = record(requestURI="/exec?command=tar&command=cf&command=-&command=%zz")
    assert after(CLEAN, dropped).marked
    assert after(CLEAN, record(requestURI="/exec?command=sh&dryRun=All")).marked


def test_missed_execs_that_share_an_audit_id_stay_apart():
    marks = after(CLEAN, record(STARTED, audit_id="same"), record(start=11, audit_id="same"))
    assert ends(marks) == [(None, None), (second(20), "audit")]


@pytest.mark.parametrize("start", [-100, 0.5])
def test_a_request_that_may_have_been_for_an_earlier_pod_marks_nothing(start):
    assert after(CLEAN, record(STARTED, start), record(start=start)) == CLEAN


def test_sending_a_long_history_again_adds_nothing_though_part_of_it_is_folded():
    history = [record(start=10 + n, end=11 + n) for n in range(MAX_SESSIONS + 10)]
    marks = fold(after(CLEAN, *history))
    assert marks.state.summary.count == 10
    assert after(marks, *history) == marks


@st.composite
def histories(draw):
    """Marks as admission left them, the records of every request, and the ends that they must lead to."""
    marks, records, expected = CLEAN, [], []
    in_gke_form = draw(st.booleans())
    for number in range(draw(st.integers(1, 6))):
        fate = draw(st.sampled_from(["admitted", "missed", "taken back", "forbidden", "earlier pod"]))
        user = draw(st.sampled_from(["oncall", "reader"]))
        start = -300 + number if fate == "earlier pod" else 10 + number
        end = start + draw(st.integers(0, 200))
        fields = {"user": user, "audit_id": str(number) if in_gke_form else "chosen by the client"}
        if fate in ("admitted", "taken back"):
            marks, fields["session"] = admitted(marks, f"s{number}", start, user), f"s{number}"
        if fate in ("taken back", "forbidden"):
            fields["code"] = 403
        stages = draw(st.sampled_from([(STARTED,), (STARTED, COMPLETE)]))
        records += [record(stage, start, end, **fields) for stage in stages]
        if fate in ("admitted", "missed"):
            expected.append((user, second(start), second(end) if COMPLETE in stages else None))
    return marks, [gke(r) for r in records] if in_gke_form else records, expected


def summed_up(marks):
    found = [(session.user, session.started, session.ended) for session in marks.sessions.values()]
    return sorted(found, key=lambda session: session[1])


@given(histories(), st.data())
def test_any_order_and_repetition_of_records_gives_the_same_marks_and_decision(history, data):
    marks, records, expected = history
    repeats = data.draw(st.lists(st.sampled_from(records), max_size=10))
    orderly, shuffled = after(marks, *records), after(marks, *data.draw(st.permutations(records + repeats)))
    assert summed_up(shuffled) == expected
    assert shuffled == orderly
    assert due_of(POD.metadata, shuffled, POLICY) == due_of(POD.metadata, orderly, POLICY)


@given(histories(), st.data())
def test_it_makes_no_difference_when_the_kubelets_count_is_read_between_records(history, data):
    marks, records, _ = history

    def idle_node(marks):
        return end_idle_streams(marks, ["exec"], second(1000), list(open_sessions(marks)))

    shuffled = data.draw(st.permutations(records * 2))
    cut = data.draw(st.integers(0, len(shuffled)))
    interleaved = idle_node(after(idle_node(after(marks, *shuffled[:cut])), *shuffled[cut:]))
    assert interleaved == idle_node(after(marks, *records))
