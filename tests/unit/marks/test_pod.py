import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from podshed.kube.objects import Owner
from podshed.marks import keys
from podshed.marks.pod import Hold, cleared, marks_patch, read_marks, surge_of
from podshed.marks.records import Surge, bounded
from podshed.marks.summary import MAX_SESSIONS, fold
from tests.unit.pods import NOON, at, ended, marks, patched, pod, session

SURGE = Surge("abc", Owner("apps/v1", "Deployment", "web", "d"), NOON)


@given(st.text(), st.text(min_size=1))
def test_any_text_comes_back_from_the_pod_as_it_went_in(user, reason):
    wanted = marks(session(user=user), taint="evict", reason=reason, hold=Hold(at(hours=1), user, reason))
    stored = patched(pod().metadata, wanted)
    assert read_marks(stored) == wanted
    assert stored.labels == {keys.SESSION_LABEL: "active", keys.TAINT_LABEL: "evict"}
    assert marks_patch(stored, wanted) is None


@given(
    st.dictionaries(
        st.sampled_from([keys.STATE, keys.HOLD_UNTIL, keys.EVICT_AT, "session.podshed.dev/x"]), st.text()
    )
)
def test_no_annotation_makes_reading_fail_or_invents_a_session(annotations):
    assert not read_marks(pod(annotations=annotations).metadata).marked


def test_a_patch_is_conditional_and_touches_only_marks():
    metadata = pod(labels={"app": "web"}, annotations={"note": "x"}).metadata
    patch = marks_patch(metadata, marks(ended(at(minutes=1))))["metadata"]
    assert patch["resourceVersion"] == "1"
    assert patch["labels"] == {keys.SESSION_LABEL: "completed"}
    assert list(patch["annotations"]) == ["session.podshed.dev/s0"]


def test_records_of_another_pod_are_neither_read_nor_kept():
    original = patched(pod().metadata, marks(session()).with_state(claimed_until=at(hours=1)))
    copy = pod(uid="copy", labels=original.labels, annotations=original.annotations).metadata
    assert not read_marks(copy).marked
    assert not read_marks(copy).claimed(NOON)
    tidied = patched(copy, read_marks(copy))
    assert tidied.labels == tidied.annotations == {}


def test_a_field_from_a_later_release_survives_other_changes():
    stored = patched(pod().metadata, marks(session()))
    key = "session.podshed.dev/s0"
    stored.annotations[key] = json.dumps(json.loads(stored.annotations[key]) | {"later": 1})
    assert "later" in patched(stored, replace(read_marks(stored), blocked="x")).annotations[key]


def test_clearing_a_pod_in_a_surge_gives_its_label_back():
    surging = patched(
        pod(labels={"pod-template-hash": "abc"}).metadata, marks(taint="evict").with_state(surge=SURGE)
    )
    assert "pod-template-hash" not in surging.labels
    after = patched(surging, cleared(surging, NOON))
    assert (after.labels, after.annotations) == ({"pod-template-hash": "abc"}, {})


def test_a_surge_shields_the_pod_from_argo_cd_for_as_long_and_keeps_the_pods_own_options():
    own = {"argocd.argoproj.io/sync-options": "Replace=true"}
    labels = {"pod-template-hash": "abc", "app.kubernetes.io/instance": "shop"}
    before = pod(labels=labels, annotations=own).metadata
    surge = surge_of(before, SURGE.deployment, NOON)
    surging = patched(before, marks(taint="evict").with_state(surge=surge))
    assert (
        surging.annotations.items()
        >= {**own, "argocd.argoproj.io/compare-options": "IgnoreExtraneous"}.items()
    )
    assert patched(surging, cleared(surging, NOON)).annotations == own
    surging.annotations["argocd.argoproj.io/compare-options"] = "ServerSideDiff=true"
    assert len(patched(surging, cleared(surging, NOON)).annotations) == 2
    assert surge_of(pod(labels={"pod-template-hash": "abc"}).metadata, SURGE.deployment, NOON).shield == ()


def test_ten_thousand_sessions_with_no_end_stay_far_below_the_limit():
    now = marks()
    for n in range(10_000):
        user = f"{n % 500:03}" + "語" * 297
        now = fold(now.with_session(f"{n:012x}", session(user=user, started=at(seconds=n))))
    stored = patched(pod().metadata, now)
    assert sum(len(key) + len(text.encode()) for key, text in stored.annotations.items()) < 56 * 1024
    summary = read_marks(stored).state.summary
    assert summary.count + len(now.sessions) == 10_000
    assert sum(group.count for group in summary.unended) == summary.count
    assert summary.users[0].startswith("000")
    assert summary.more_users


def test_ended_sessions_fold_before_open_ones():
    oldest = session(user="stays")
    folded = fold(
        marks(oldest, *(ended(at(hours=1), started=at(seconds=n + 1)) for n in range(MAX_SESSIONS)))
    )
    assert oldest in folded.sessions.values()
    assert (folded.state.summary.users, folded.state.summary.unended) == (("dev",), ())


def test_names_too_long_to_keep_stay_distinct():
    assert bounded("語" * 300) == "語" * 300
    first, second = (bounded("語" * 5000 + end) for end in "ab")
    assert first != second
    assert len(first.encode()) <= 1300
