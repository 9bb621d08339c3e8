"""The policy: what a session does to its pod, and on which terms a pod is evicted."""

import codecs
import difflib
import re
from datetime import timedelta
from typing import Annotated, Literal, TypeAlias

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.times import parse_duration
from podshed.policy.match import Match, Request

Action: TypeAlias = Literal["mark", "evict", "ignore"]
Keep: TypeAlias = Literal["bare", "job", "stateful", "custom", "do-not-disrupt"]

_UNSET = msgspec.UNSET
_Unset: TypeAlias = msgspec.UnsetType
_DURATIONS = ("linger", "maxSession", "maxHold", "forceAfter", "keystoneForceAfter")


class Terms(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    """What applies to one session or taint."""

    action: Action = "mark"
    linger: timedelta = timedelta(minutes=15)
    max_session: timedelta = timedelta(hours=8)
    max_hold: timedelta = timedelta(hours=72)
    keep: frozenset[Keep] = frozenset({"bare", "job", "stateful", "custom", "do-not-disrupt"})
    force_after: timedelta | None = None
    keystone_force_after: timedelta | None = None
    dry_run: bool = False


class Rule(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=63)]
    match: Match = Match()
    action: Action | _Unset = _UNSET
    linger: timedelta | _Unset = _UNSET
    max_session: timedelta | _Unset = _UNSET
    max_hold: timedelta | _Unset = _UNSET
    keep: frozenset[Keep] | _Unset = _UNSET
    force_after: timedelta | _Unset | None = _UNSET
    keystone_force_after: timedelta | _Unset | None = _UNSET
    dry_run: bool | _Unset = _UNSET


class Policy(Terms, frozen=True):
    evictions_per_minute: Annotated[float, msgspec.Meta(ge=0.01)] = 60
    rules: tuple[Rule, ...] = ()

    def terms(self, rule_name: str) -> Terms:
        """A rule that has since left the policy gets the policy's own terms."""
        rule = next((rule for rule in self.rules if rule.name == rule_name), None)
        if rule is None:
            return self
        given = {key: getattr(rule, key) for key in Terms.__struct_fields__}
        terms = Terms(
            **{key: getattr(self, key) if value is _UNSET else value for key, value in given.items()}
        )
        return msgspec.structs.replace(terms, dry_run=terms.dry_run or self.dry_run)

    def rule_for(self, request: Request) -> str:
        """The name of the first rule that matches, or "" for none."""
        for rule in self.rules:
            if rule.match.accepts(request, wary=self.terms(rule.name).action != "evict"):
                return rule.name
        return ""


def parse_policy(text: str) -> Policy:
    """The ConfigMap's own limit, 1 MiB, bounds the text."""
    try:
        document = msgspec.json.decode(text.encode().removeprefix(codecs.BOM_UTF8))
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
