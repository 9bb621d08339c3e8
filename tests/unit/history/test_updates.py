from dataclasses import replace as changed
from random import Random

import msgspec
import pytest

from podshed.history.record import Event, PodRecord
from podshed.history.snapshot import recorded
from podshed.history.updates import add_deferred, announce, announce_removal, close, observe
from podshed.marks.pod import Hold, Marks
from podshed.marks.records import KeystoneExit, State
from podshed.marks.summary import fold
from tests.unit.history.records import BLANK, asked, observed, outbox, story, terminating, version
from tests.unit.pods import NOON, UID, at, ended, marks, pod, session
from tests.unit.witnessed import RUNNING, exited, report, witnessed

ENTERED, LEFT = marks(session()), marks(ended(at(seconds=9)))
TAINTED = marks(taint="evict", reason="CVE")
TAINT = asked("tainted", "scanner", reason="CVE", value="evict")
NOBODY = "somebody (not known)"


def test_observing_a_version_again_or_an_older_one_changes_nothing():
    record = observed(version(9, ENTERED), version(10, changed(LEFT, taint="mark")))
    assert observed(version(10, changed(LEFT, taint="mark")), version(9, ENTERED), record=record) == record
    assert sorted(outbox(record)) == ["entered.s0", "left.s0", "tainted.10"]


def test_a_request_names_the_change_that_follows_it():
    record = announce(BLANK, version(1), [TAINT], NOON)
    assert record.spec.is_empty
    assert story(observed(version(2, TAINTED), record=record, now=at(hours=5))) == [("tainted", "scanner")]


@pytest.mark.parametrize(
    ("between", "when"), [(version(2), NOON), (version(1), at(seconds=60))], ids=["passed over", "expired"]
)
def test_a_request_that_failed_names_nothing(between, when):
    record = observe(announce(BLANK, version(1), [TAINT], NOON), between, when)
    assert story(observed(version(3, TAINTED), record=record)) == [("tainted", NOBODY)]


def test_of_two_people_who_race_the_one_whose_change_landed_is_named():
    record = announce(BLANK, version(1), [TAINT], NOON)
    record = announce(record, version(1), [asked("tainted", "loser", reason="other", value="evict")], NOON)
    assert story(observed(version(2, TAINTED), record=record)) == [("tainted", "scanner")]


def test_a_request_for_a_stale_version_is_not_kept():
    assert not announce(observed(version(5, ENTERED)), version(4, ENTERED), [TAINT], NOON).progress.requests


def test_each_change_of_the_marks_is_an_event_and_says_where_its_name_is_from():
    held = changed(TAINTED, hold=Hold(at(hours=1), "dev", "dump"))
    blocked = TAINTED.with_blocked("budget", "no room")
    steps = [TAINTED, held, TAINTED, blocked, TAINTED.with_blocked("turn", "wait"), blocked]
    steps += [changed(ENTERED, done_by="dev"), marks().with_state(cleared=NOON, cleared_for="mistake")]
    record = observed(*(version(number, each) for number, each in enumerate(steps, 1)))
    assert story(record) == [
        ("tainted", NOBODY),
        ("held", "dev (unverified)"),
        ("released", NOBODY),
        ("blocked", "podshed"),
        ("untainted", NOBODY),
        ("done", "dev (unverified)"),
        ("cleared", NOBODY),
    ]
    assert (record.spec.events[-1].reason, record.spec.sessions[0].ended_by) == ("mistake", "clear")
    assert not record.spec.sessions[0].end_is_bound


def test_a_keystones_taint_is_podsheds():
    tripped = TAINTED.with_state(keystone=KeystoneExit("guard", 1, NOON))
    assert story(observed(version(1, tripped))) == [("tainted", "podshed")]


def test_a_cleared_pod_that_is_marked_again_goes_on_in_its_record_and_one_that_is_deleted_stays_cleared():
    cleared = observed(version(1, LEFT), version(2))
    assert close(observed(terminating(3, marks()), record=cleared), NOON).spec == cleared.spec
    again = observed(version(3, Marks(State(UID), {"new": session()})), record=cleared).spec
    assert (again.fate, again.closed, again.session_count) == ("", None, 2)


def test_an_eviction_is_the_fate_only_once_the_pod_is_going():
    record = announce_removal(BLANK, version(1, LEFT), Event("evicted", NOON, "podshed"))
    assert observed(version(2, LEFT), record=record).spec.fate == ""
    assert observed(version(2, LEFT), terminating(3, LEFT), record=record).spec.fate == "evicted"
    assert close(record, at(hours=1)).spec.fate == "evicted"
    assert story(observed(terminating(3, LEFT, since=at(hours=1)), record=record)) == [("deleted", NOBODY)]


def test_the_kubelets_last_delete_is_not_who_deleted_the_pod():
    preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    record = announce_removal(
        BLANK, terminating(2, ENTERED, conditions=[preempted]), asked("deleted", "kubelet")
    )
    spec = close(record, at(seconds=30)).spec
    assert [(each.attribution, each.reason) for each in spec.events] == [("unknown", "PreemptionByScheduler")]
    assert (spec.sessions[0].ended, spec.sessions[0].ended_by) == (at(seconds=30), "deletion")


def test_clearing_a_pod_that_is_going_does_not_change_its_fate():
    assert observed(terminating(1, LEFT), terminating(2, marks())).spec.fate == "deleted"


def test_an_admin_who_rewrites_or_removes_a_mark_changes_nobodys_name():
    both = marks(session(), session(user="other"))
    spec = observed(version(1, both), version(2, marks(session(user="framed")))).spec
    assert [(each.user, each.ended_by) for each in spec.sessions] == [("dev", ""), ("other", "withdrawal")]
    assert spec.users == ("dev", "other")


def test_findings_outlast_a_clear_and_a_shutdown_does_not_replace_why_there_are_none():
    found = version(2, LEFT, witnessed(exited(report(files=["/etc/app"]))))
    record = observed(version(1, ENTERED, witnessed(RUNNING)), found, version(3))
    assert record.spec.changes[0].files == ("/etc/app",)
    unwatched = observed(version(1, LEFT, witnessed()), terminating(2, LEFT))
    assert "no witness has watched it" in unwatched.spec.changes[0].not_known


def test_every_image_that_ran_is_kept():
    def running(number, digest):
        status = {"containerStatuses": [{"name": "main", "imageID": digest and f"r.example/web@{digest}"}]}
        return version(number, ENTERED, pod({"containers": [{"name": "main", "image": "web:1"}]}, status))

    images = observed(running(1, ""), running(2, "sha256:a"), running(3, "sha256:b")).spec.images
    assert [each.reference for each in images] == ["web:1@sha256:a", "web:1@sha256:b"]


@pytest.mark.parametrize(
    ("labels", "workload"), [({"pod-template-hash": "abc"}, "Deployment/web"), ({}, "ReplicaSet/web-abc")]
)
def test_the_workload_is_known_without_asking(labels, workload):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "r", "controller": True}
    first = version(1, ENTERED, labels=labels, ownerReferences=[owner])
    assert observed(first, version(2, LEFT)).spec.pod.workload == workload


def test_a_deferred_session_stays_open_while_the_marks_lack_it():
    record = observed(
        version(1), record=add_deferred(BLANK, [recorded("s0", session(), deferred=True)], NOON)
    )
    assert (record.spec.closed, record.spec.sessions[0].ended, outbox(record)) == (None, None, ["entered.s0"])
    marked = observed(version(2, ENTERED), record=record)
    assert (marked.spec.session_count, marked.spec.sessions[0].deferred, outbox(marked)) == (
        1,
        False,
        ["entered.s0"],
    )


def test_what_happened_long_before_there_was_a_history_is_recorded_and_is_no_news():
    record = observed(version(1, changed(LEFT, taint="evict").with_state(taint_seen=NOON)), now=at(days=2))
    assert (record.spec.session_count, record.spec.events[0].at, outbox(record)) == (1, NOON, [])


def test_sessions_that_were_folded_unseen_are_counted_named_and_told_of():
    crowd = marks(session(user="first", started=at(seconds=-1)), *[session()] * 99)
    record = observed(version(1, crowd))
    assert (record.spec.session_count, len(record.spec.sessions), record.spec.users) == (
        100,
        64,
        ("dev", "first"),
    )
    assert (story(record), record.spec.events[0].value) == ([("entered", "first or dev")], "36")
    assert "entered.1" in outbox(record)


@pytest.mark.parametrize("seed", range(5))
def test_however_many_versions_are_missed_the_count_is_right_and_a_robot_pushes_no_person_out(seed):
    random, now, record = Random(seed), marks(session(user="person")), BLANK
    record = observed(version(1, now))
    for number in range(2, 502):
        now = fold(now.with_session(f"r{number}", ended(NOON, user="robot", started=at(seconds=number))))
        if random.random() < (0.02, 0.05, 0.1, 0.1, 0.2)[seed] or number == 501:
            record = observe(record, version(number, now), NOON)
    assert (record.spec.session_count, record.spec.sessions[0].user) == (501, "person")
    assert len(record.spec.sessions) < 501


def test_the_worst_that_people_can_write_leaves_a_record_under_256_kib():
    def nasty(number, length):
        return f"{number}" + "\x01" * length

    record, now = BLANK, marks()
    for number in range(1, 150):
        now = fold(now.with_session(str(number), session(user=nasty(number, 1200), container=str(number))))
        hold = Hold(at(hours=number), nasty(number, 9000), nasty(number, 9000))
        seen = version(
            number, changed(now, taint="mark", reason=nasty(number, 9000)[::-1], hold=hold, done_by=hold.by)
        )
        requests = [asked(str(each), nasty(each, 1299), reason=nasty(each, 999)) for each in range(20)]
        record = announce(record, seen, requests, NOON)
    stored = msgspec.json.encode(record)
    assert len(stored) < 256 * 1024
    assert msgspec.json.decode(stored, type=PodRecord) == record
    assert (record.spec.more_users, record.spec.session_count, record.spec.omitted_events > 0) == (
        True,
        149,
        True,
    )
