"""Versions and ranges as Helm reads them. npm's libraries differ on commas, `!=` and pre-releases."""

from __future__ import annotations

import re
from typing import NamedTuple

_SUFFIX = r"(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?"
_VERSION = re.compile(rf"v?([0-9]{{1,20}}(?:\.[0-9]{{1,20}}){{0,2}}){_SUFFIX}")
_PART = r"(?:[0-9]{1,20}|[xX*])"
_TERM = re.compile(rf"\s*(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*v?({_PART}(?:\.{_PART}){{0,2}}){_SUFFIX}(?:[\s,]+|$)")
_SPAN = re.compile(r"([^\s,]+)\s+-\s+([^\s,]+)")
_SYNONYMS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}
_MAX_LENGTH = 1000


class Version(NamedTuple):
    """Sorts by precedence."""

    numbers: tuple[int, ...]
    is_release: bool
    prerelease: tuple[tuple[bool, int, str], ...]


def parse(text: str) -> Version | None:
    found = _VERSION.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    return _version([int(part) for part in found[1].split(".")], found[2]) if found else None


def is_exact(text: str) -> bool:
    """`1.2` is a range: it stands for the latest 1.2.x."""
    found = _VERSION.fullmatch(text)
    return found is not None and found[1].count(".") == 2


def satisfies(version: str, constraint: str) -> bool:
    """False too if either can't be read."""
    parsed = parse(version)
    if parsed is None or len(constraint) > _MAX_LENGTH:
        return False
    options = [_SPAN.sub(r">=\1 <=\2", option.strip()) for option in constraint.split("||")]
    if not all(option and not _TERM.sub("", option) for option in options):
        return False
    return any(
        (parsed.is_release or any(prerelease for _, _, prerelease in terms))
        and all(_meets(parsed, *term) for term in terms)
        for terms in map(_TERM.findall, options)
    )


def best(available: list[str], constraint: str) -> str | None:
    """The very version, else the latest that fits. No constraint means the latest release."""
    if constraint in available:
        return constraint
    fitting = {each: parsed for each in available if (parsed := parse(each))}
    fitting = {each: parsed for each, parsed in fitting.items() if satisfies(each, constraint or "*")}
    return max(fitting, key=fitting.__getitem__, default=None)


def _version(numbers: list[int], prerelease: str | None) -> Version:
    words = prerelease.split(".") if prerelease else []
    ranked = tuple((False, int(word), "") if word.isdigit() else (True, 0, word) for word in words)
    return Version((*numbers, 0, 0, 0)[:3], not words, ranked)


def _meets(version: Version, operator: str, spelled: str, prerelease: str) -> bool:
    given = [int(part) for part in re.split(r"[xX*]", spelled)[0].split(".") if part]
    bound, count = _version(given, prerelease), len(given)

    def shares(length: int) -> bool:
        return version.numbers[:length] == bound.numbers[:length]

    match _SYNONYMS.get(operator, operator):
        case "=" if count == 3:
            return version == bound
        case "=" | "~":
            return version >= bound and (given == [0, 0, 0] or not given or shares(min(count, 2)))
        case "^":
            first_nonzero = next((place for place, number in enumerate(given, 1) if number), count or 3)
            return version >= bound and shares(first_nonzero)
        case "!=" if count == 1:
            return not shares(1)
        case "!=" if count == 2:
            return not shares(2) or version.prerelease != bound.prerelease
        case "!=":
            return version != bound
        case ">" if count in (1, 2):
            return version.numbers[:count] > bound.numbers[:count]
        case ">":
            return version > bound
        case "<=" if count < 3:
            return version.numbers[: count or 2] <= bound.numbers[: count or 2]
        case "<=":
            return version <= bound
        case "<":
            return version < bound
    return version >= bound
