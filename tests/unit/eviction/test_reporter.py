import re
from pathlib import Path

from podshed.eviction.causes import Cause
from podshed.eviction.reporter import Reporter
from podshed.eviction.schedule import Due
from podshed.policy.rules import Terms
from tests.unit.pods import NOON, at

MANUAL = Path(__file__).parents[3] / "docs/reference/eviction.md"
RELEASED = "kept template hold pause dry-run brake turn rate workload surge replacement budget refused rights"


def test_the_longest_wait_is_given_for_each_cause_until_its_pod_goes():
    reporter = Reporter(events=None)

    def overdue():
        return {sample.labels["cause"]: sample.value for sample in reporter.overdue(NOON).samples}

    for key, minutes, blocked in (
        ("a", -3, Cause.SESSION()),
        ("b", -2, Cause.UNRECORDED()),
        ("entered again", -1, Cause.LINGER(at(minutes=5))),
        ("not due yet", 1, Cause.BARE()),
    ):
        reporter.count(key, Due(at(minutes=5), at(minutes=minutes), "taint", "", Terms()), blocked)
    assert overdue() == {"session": 180, "linger": 60}
    reporter.count("a", None, None)
    assert overdue() == {"session": 120, "linger": 60}


def test_released_labels_stay():
    assert set(RELEASED.split()) <= {cause.label for cause in Cause}


def test_the_manual_has_a_row_for_each_cause_with_its_event():
    table = MANUAL.read_text().partition("## Why a pod is still there")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `([a-z-]+)` \| `?(\w*)`? ?\|", table, re.MULTILINE)
    assert sorted(rows) == sorted({(cause.label, cause.event) for cause in Cause})
