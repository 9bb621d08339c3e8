from dataclasses import replace
from datetime import timedelta

import pytest

from podshed.eviction.forecast import forecast
from podshed.eviction.workloads import Workload
from podshed.policy.match import Match
from podshed.policy.rules import Policy, Rule
from tests.unit.eviction.scenes import DEPLOYMENT
from tests.unit.pods import NOON, marks, pod, session

MARKED, STAYS = marks(session(action="mark")), ("stay", timedelta())
SHELLS = Rule("shells", Match(commands=("sh",)), action="evict")


def policy(*rules, **terms):
    return Policy(rules=rules, **terms)


@pytest.mark.parametrize(
    ("given", "workload", "rules", "told"),
    [
        (marks(session()), DEPLOYMENT, policy(), ("evict", timedelta(minutes=15))),
        (
            marks(session(), session(rule="slow")),
            DEPLOYMENT,
            policy(Rule("slow", linger=timedelta(hours=2))),
            ("evict", timedelta(hours=2)),
        ),
        (
            replace(MARKED, taint="evict").with_state(taint_seen=NOON),
            DEPLOYMENT,
            policy(),
            ("evict", timedelta(minutes=15)),
        ),
        (marks(session()), DEPLOYMENT, policy(dry_run=True), ("dry-run", timedelta(minutes=15))),
        (marks(session()), Workload("bare"), policy(action="evict"), STAYS),
        (MARKED, DEPLOYMENT, policy(), STAYS),
        (MARKED, DEPLOYMENT, policy(SHELLS), ("stay-so-far", timedelta())),
        (MARKED, DEPLOYMENT, policy(Rule("all"), SHELLS), STAYS),
        (MARKED, DEPLOYMENT, policy(Rule("prod", Match(namespaces=("prod",)), action="evict")), STAYS),
    ],
)
def test_the_forecast_is_what_the_policy_would_do_if_everybody_left_now(given, workload, rules, told):
    assert forecast(pod(), given, workload, rules, NOON) == told
