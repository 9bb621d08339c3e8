from podshed.eviction.turns import Lines, Pace
from tests.unit.pods import NOON, at


def test_only_the_first_in_a_line_goes_and_leaving_wakes_the_next():
    woken = []
    lines = Lines(woken.append)
    assert [lines.first_since("web", key, NOON) for key in "abc"] == [NOON, None, None]
    assert lines.first_since("db", "d", NOON) == NOON
    lines.leave("b")
    assert woken == []
    lines.first_since("unready", "a", NOON)
    assert woken == ["c"]


def test_a_long_quiet_earns_no_burst():
    pace = Pace(lambda _: None)
    pace.use("earlier", at(days=-1))
    assert [pace.slot(key, 6, NOON) for key in "ab"] == [NOON, None]
    pace.use("a", NOON)
    assert pace.slot("b", 6, at(seconds=1)) == at(seconds=10)
