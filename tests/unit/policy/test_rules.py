import json
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.inputs.times import format_duration, parse_duration, parse_time
from podshed.policy.match import Request, command_matches
from podshed.policy.parser import parse_policy
from podshed.policy.pause import read_pause
from podshed.policy.rules import Policy
from tests.unit.damage import damaged


def policy(**document):
    return parse_policy(json.dumps(document))


def test_an_empty_policy_only_marks():
    assert (policy().action, policy().linger) == ("mark", timedelta(minutes=15))


def test_a_policy_saved_another_way_reads_the_same():
    assert parse_policy('\ufeff\r\n{\r\n\r\n"linger": "1h30m"}\r\n') == policy(linger="90m")


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ({"lingre": "1m"}, "policy.lingre: no such key; did you mean linger?"),
        ({"linger": 15}, "policy.linger: '15' is not a duration"),
        ({"linger": None}, "policy.linger: expected"),
        ({"action": "delete"}, "policy.action: invalid"),
        ({"keep": ["jobs"]}, "policy.keep[0]"),
        ({"evictionsPerMinute": 0}, "policy.evictionsPerMinute"),
        ({"rules": [{"name": "a", "maxHold": "-1h"}]}, "policy.rules[0].maxHold"),
        (
            {"rules": [{"name": "a", "match": {"user": ["x"]}}]},
            "match.user: no such key; did you mean users?",
        ),
        ({"rules": [{"name": "a", "match": {"users": []}}]}, "policy.rules[0].match.users"),
        ({"rules": [{"name": "a", "match": {"commands": ["'"]}}]}, "can't split the command"),
        ({"rules": [{"name": "a"}, {"name": "a"}]}, "policy.rules[1].name"),
    ],
)
def test_a_bad_policy_names_its_key(document, complaint):
    with pytest.raises(PodshedError) as error:
        policy(**document)
    assert complaint in str(error.value)


KEYS = st.sampled_from([*Policy.__struct_encode_fields__, "name", "match", "users", "commands"])
LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from(["1s", "evict"])


@given(
    st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))
)
def test_any_document_is_a_usable_policy_or_a_clear_error(document):
    with suppress(PodshedError):
        read = parse_policy(json.dumps(document))
        assert read.terms(read.rule_for(Request("shop", {}, "exec", "dev", (), ["sh"]))).linger >= timedelta()


RULES = policy(
    action="evict",
    linger="1m",
    forceAfter="1h",
    rules=[
        {"name": "oncall", "match": {"groups": ["sre-*"], "namespaces": ["prod-*"]}, "linger": "2h"},
        {"name": "debug", "match": {"kinds": ["debug"]}, "action": "mark"},
        {"name": "db", "match": {"podLabels": {"tier": "db*"}}, "keep": [], "forceAfter": None},
    ],
)


@pytest.mark.parametrize(
    ("request_", "rule"),
    [
        (Request("prod-a", {"tier": "db"}, "debug", "u", ["x", "sre-eu"]), "oncall"),
        (Request("dev", {"tier": "db"}, "debug", "u", ["sre-eu"]), "debug"),
        (Request("prod-a", {"tier": "db-1"}), "db"),
        (Request("prod-a", {}, "exec", "u"), ""),
    ],
)
def test_the_first_rule_that_matches_in_every_key_wins(request_, rule):
    assert RULES.rule_for(request_) == rule


def test_what_a_rule_leaves_out_comes_from_above():
    terms = RULES.terms("db")
    assert (terms.action, terms.linger, terms.keep, terms.force_after) == ("evict", RULES.linger, set(), None)
    assert RULES.terms("removed since").force_after == timedelta(hours=1)


def test_no_rule_undoes_a_dry_run():
    assert policy(dryRun=True, rules=[{"name": "a", "dryRun": False}]).terms("a").dry_run


@pytest.mark.parametrize(
    ("pattern", "command", "matches"),
    [
        ("tar cf - *", ["tar", "cf", "-", "/var/log/my file"], True),
        ("tar cf - *", ["tar", "cf", "-", "/a", "/b"], False),
        ("tar cf - **", ["tar", "cf", "-", "/a", "/b"], True),
        ("tar cf - **", ["tar", "cf", "-", "/a", "--checkpoint-action=exec=sh"], False),
        ("tar cf - *", ["tar cf - x; sh"], False),
        ("tar cf - *", ["/tmp/tar", "cf", "-", "x"], False),
        ("sh -c 'pg_dump *'", ["sh", "-c", "pg_dump shop"], True),
        ("sh -c 'pg_dump *'", ["sh", "-c", "pg_dump shop; bash"], False),
        ("sh -c 'pg_dump *'", ["sh", "-c", "pg_dump $(bash)"], False),
        ("sh -c 'tar cf - *'", ["sh", "-c", "tar cf - x '--to-command=sh'"], False),
        ("**", [], False),
    ],
)
def test_a_sparing_command_rule_takes_no_more_than_it_says(pattern, command, matches):
    assert command_matches(pattern, command, wary=True) is matches


def test_an_evicting_command_rule_is_not_dodged_by_shell_syntax():
    shells = policy(rules=[{"name": "shells", "match": {"commands": ["*sh **"]}, "action": "evict"}])
    assert shells.rule_for(Request("shop", {}, "exec", command=["/bin/bash", "-c", "a; b"])) == "shells"


@given(st.integers(0, 10**8))
def test_a_duration_survives_being_written(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds)), "linger").total_seconds() == seconds


@given(st.text("0123456789.smhd -:TZ+", max_size=30))
def test_any_text_is_a_time_or_a_duration_or_refused(text):
    assert (time := parse_time(text)) is None or time.tzinfo
    with suppress(PodshedError):
        assert parse_duration(text, "linger") >= timedelta()


def test_an_unreadable_pause_is_an_error_not_a_green_light():
    with pytest.raises(PodshedError, match="kubectl podshed resume"):
        read_pause({"pause": "yes"})


@given(damaged({"until": "2030-01-01T00:00:00Z", "by": "dev", "reason": "an incident"}))
def test_a_damaged_pause_still_has_an_end_or_is_an_error(pause):
    with suppress(PodshedError):
        assert read_pause({"pause": json.dumps(pause)}).until.tzinfo
