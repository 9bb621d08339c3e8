"""Reading the policy from its ConfigMap, and saying where a mistake is."""

import difflib
import re

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.text import text_of
from podshed.inputs.times import parse_duration
from podshed.policy.match import Match
from podshed.policy.rules import Policy, Rule

_DURATIONS = ("linger", "maxSession", "maxHold", "forceAfter", "keystoneForceAfter")


def parse_policy(text: str) -> Policy:
    """The ConfigMap's own limit, 1 MiB, bounds the text."""
    try:
        document = msgspec.json.decode(text_of(text.encode()))
    except (msgspec.DecodeError, RecursionError) as error:
        raise PodshedError(f"the policy is not JSON: {error}") from error
    if isinstance(document, dict):
        _convert_durations(document, "policy")
        rules = document.get("rules")
        for index, rule in enumerate(rules if isinstance(rules, list) else ()):
            if isinstance(rule, dict):
                _convert_durations(rule, f"policy.rules[{index}]")
    try:
        policy = msgspec.convert(document, Policy)
    except msgspec.ValidationError as error:
        raise PodshedError(_explain(str(error))) from error
    names = [rule.name for rule in policy.rules]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise PodshedError(f"policy.rules[{index}].name: another rule is also called {name!r}")
    return policy


def _convert_durations(section: dict[str, object], path: str) -> None:
    for key in _DURATIONS:
        if (value := section.get(key)) is not None:
            section[key] = parse_duration(str(value), f"{path}.{key}")


def _explain(complaint: str) -> str:
    problem, _, place = complaint.partition(" - at `$")
    path = "policy" + place.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        section = Match if path.endswith(".match") else Rule if path.endswith("]") else Policy
        nearest = difflib.get_close_matches(unknown[1], section.__struct_encode_fields__, n=1)
        return f"{path}.{unknown[1]}: no such key" + (f"; did you mean {nearest[0]}?" if nearest else "")
    return f"{path}: {problem[:1].lower()}{problem[1:]}"
