import json

from podshed.history.pauses import PauseLog, announce, observe
from podshed.kube.objects import ConfigMap, Metadata
from tests.unit.history.records import asked
from tests.unit.pods import NOON, at

PAUSE = json.dumps({"until": at(hours=1).isoformat(), "by": "framed", "reason": "incident"})
REQUEST = asked("paused", "oncall", reason="incident", until=at(hours=1))


def state(version, pause=None):
    return ConfigMap(Metadata(resource_version=str(version)), {"pause": pause} if pause else {})


def story(log):
    return [(each.type, each.who) for each in log.events]


def test_with_no_leader_a_resume_confirms_the_pause_before_it():
    log = announce(announce(PauseLog(), None, REQUEST), state(5, PAUSE), asked("resumed", "boss"))
    log = observe(log, state(6), at(days=1))
    assert story(log) == [("paused", "oncall"), ("resumed", "boss")]
    assert [each.key for each in log.unsent] == ["paused.5"]
    assert observe(log, state(5, PAUSE), NOON) == log


def test_a_pause_that_admission_missed_has_an_unverified_name():
    log = observe(announce(PauseLog(), state(1), REQUEST), state(2), NOON)
    assert story(observe(log, state(3, PAUSE), NOON)) == [("paused", "framed (unverified)")]


def test_a_pause_that_has_run_out_is_neither_news_nor_resumed():
    assert story(observe(observe(PauseLog(), state(1, PAUSE), at(hours=2)), state(2), at(hours=2))) == []


def test_a_pause_that_cannot_be_read_is_one_all_the_same():
    assert [each.reason for each in observe(PauseLog(), state(1, "{"), NOON).events] == ["it can't be read"]
