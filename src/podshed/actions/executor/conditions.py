"""Success and failure conditions: label selectors over dotted paths, as in Argo Workflows.

Beyond Argo, a path can choose from a list (`conditions[type=Ready]`) and escape a dot (`example\\.com/team`).
"""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from podshed.errors import PodshedError

MAX_LENGTH = 4096
_SHOWN_LENGTH = 80
_MISSING = object()

_KEY = re.compile(r"(?:[\w/-]|\\\.)+", re.ASCII)
_VALUE = re.compile(r"[\w./:@+-]*", re.ASCII)
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_OPERATOR = re.compile(r"==|!=|=|>|<|(?:in|notin)\b")
_EQUALS = re.compile(r"==?")
_SPACE = re.compile(r"[ \t\r\n]*")


class Choice(NamedTuple):
    """The first item of a list whose `path` has this value."""

    path: "Path"
    value: str


Path: TypeAlias = tuple["str | Choice", ...]

# Where a status has no number of its own, Crossplane and cert-manager keep it in these conditions.
_SUMMARIES = [("status", "conditions", Choice(("type",), kind)) for kind in ("Synced", "Ready")]


@dataclass(frozen=True)
class Requirement:
    text: str
    path_text: str
    path: Path
    operator: str  # also "exists" and "!"
    values: tuple[str, ...] = ()

    def holds(self, found: dict[str, Any]) -> bool:
        value = _look_up(found, self.path)
        if value is _MISSING:
            return self.operator in ("!", "!=", "notin")
        text = as_text(value)
        match self.operator:
            case "=" | "==" | "in":
                return text in self.values
            case "!=" | "notin":
                return text not in self.values
            case ">":
                return bool(_INTEGER.fullmatch(text)) and int(text) > int(self.values[0])
            case "<":
                return bool(_INTEGER.fullmatch(text)) and int(text) < int(self.values[0])
        return self.operator == "exists"

    def is_stale(self, found: dict[str, Any]) -> bool:
        """The part of the status on this path was written for an earlier spec, or for none yet."""
        if self.path[0] != "status":
            return False
        # The nearest number counts: Flux leaves the status's behind when it fails, but not the condition's.
        places = [self.path[:depth] for depth in range(len(self.path), 0, -1)]
        for place in (*places, *_SUMMARIES):
            # Argo Rollouts writes the number as a string.
            observed = _look_up(found, (*place, "observedGeneration"))
            if _INTEGER.fullmatch(str(observed)):
                return int(observed) < _generation(found)
        return False

    def cannot_fail_yet(self, found: dict[str, Any]) -> bool:
        """A first spec has no earlier one, so whatever has been written about it counts."""
        is_written = _generation(found) == 1 and _look_up(found, self.path) is not _MISSING
        return self.is_stale(found) and not is_written

    def seen(self, found: dict[str, Any]) -> str:
        value = _look_up(found, self.path)
        if value is _MISSING:
            shown = "absent"
        elif found.get("kind") == "Secret":
            shown = "set"  # even an annotation can hold a copy of the data
        else:
            text = as_text(value) or '""'
            shown = text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "..."
        stale = " (from before the change)" if self.is_stale(found) else ""
        return f"{self.path_text} is {shown}{stale}"


@dataclass(frozen=True)
class Conditions:
    success: tuple[Requirement, ...] = ()
    failure: tuple[Requirement, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.success or self.failure)

    def __add__(self, other: "Conditions") -> "Conditions":
        return Conditions(self.success + other.success, self.failure + other.failure)

    def failed_by(self, found: dict[str, Any]) -> Requirement | None:
        """Any one requirement is a failure. Ask this before `are_met`."""
        met = (each for each in self.failure if each.holds(found) and not each.cannot_fail_yet(found))
        return next(met, None)

    def are_met(self, found: dict[str, Any]) -> bool:
        if not self.success:
            return not any(each.is_stale(found) for each in self.failure)
        return all(each.holds(found) and not each.is_stale(found) for each in self.success)

    def seen(self, found: dict[str, Any]) -> str:
        return ", ".join(dict.fromkeys(each.seen(found) for each in self.success + self.failure))


def as_text(value: Any) -> str:
    """Conditions compare text: a string as it is, all else as JSON."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, sort_keys=True)


def _generation(found: dict[str, Any]) -> int:
    return int(found.get("metadata", {}).get("generation", 0))


def _look_up(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(step, Choice):
            items = value if isinstance(value, list) else ()
            value = next((item for item in items if _is_chosen(item, step)), _MISSING)
        elif isinstance(value, dict):
            value = value.get(step, _MISSING)
        elif isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _MISSING
    return value


def _is_chosen(item: Any, choice: Choice) -> bool:
    value = _look_up(item, choice.path)
    return value is not _MISSING and as_text(value) == choice.value


def parse_conditions(success: str, failure: str, prefix: str = "") -> Conditions:
    return Conditions(
        parse_condition(success, f"{prefix}successCondition"),
        parse_condition(failure, f"{prefix}failureCondition"),
    )


def parse_condition(text: str, field: str) -> tuple[Requirement, ...]:
    """`field` names the condition in errors."""
    if len(text) > MAX_LENGTH:
        raise PodshedError(f"{field} is longer than {MAX_LENGTH} characters")
    return _Parser(text, field).condition()


class _Parser:
    def __init__(self, text: str, field: str) -> None:
        self._text, self._field, self._at = text, field, 0

    def condition(self) -> tuple[Requirement, ...]:
        if self._at_end():
            return ()
        requirements = [self._requirement()]
        while not self._at_end():
            self._expect(",", "an operator, a comma or the end")
            requirements.append(self._requirement())
        return tuple(requirements)

    def _requirement(self) -> Requirement:
        self._take(_SPACE)
        start = self._at
        negated = self._skip("!")
        self._take(_SPACE)
        path_start = self._at
        path = self._path(may_choose=True)
        path_text = self._text[path_start : self._at]
        self._take(_SPACE)
        operator = "!" if negated else self._take(_OPERATOR) or "exists"
        values = self._values(operator)
        return Requirement(self._text[start : self._at].strip(), path_text, path, operator, values)

    def _path(self, *, may_choose: bool) -> Path:
        steps: list[str | Choice] = []
        while True:
            if not (key := self._take(_KEY)):
                raise self._error("the name of a field")
            steps.append(key.replace("\\.", "."))
            while may_choose and self._skip("["):
                steps.append(self._choice())
            if not self._skip("."):
                return tuple(steps)

    def _choice(self) -> str | Choice:
        self._take(_SPACE)
        path = self._path(may_choose=False)
        self._take(_SPACE)
        if len(path) == 1 and str(path[0]).isdigit() and self._skip("]"):
            return path[0]
        if not self._take(_EQUALS):
            raise self._error("=, as in [type=Ready]")
        choice = Choice(path, self._value())
        self._expect("]", "]")
        return choice

    def _values(self, operator: str) -> tuple[str, ...]:
        self._take(_SPACE)
        match operator:
            case "=" | "==" | "!=":
                return (self._value(),)
            case ">" | "<":
                if not (number := self._take(_INTEGER)):
                    raise self._error("a whole number")
                return (number,)
            case "in" | "notin":
                self._expect("(", "(")
                values = [self._value()]
                while not self._skip(")"):
                    self._expect(",", "a comma or )")
                    values.append(self._value())
                return tuple(values)
        return ()

    def _value(self) -> str:
        self._take(_SPACE)
        if self._text.startswith(("'", '"'), self._at):
            raise self._error("a value without quotes")
        value = self._take(_VALUE)
        self._take(_SPACE)
        return value

    def _at_end(self) -> bool:
        self._take(_SPACE)
        return self._at == len(self._text)

    def _take(self, pattern: re.Pattern[str]) -> str:
        if not (found := pattern.match(self._text, self._at)):
            return ""
        self._at = found.end()
        return found[0]

    def _skip(self, symbol: str) -> bool:
        present = self._text.startswith(symbol, self._at)
        self._at += present
        return present

    def _expect(self, symbol: str, wanted: str) -> None:
        if not self._skip(symbol):
            raise self._error(wanted)

    def _error(self, wanted: str) -> PodshedError:
        rest = self._text[self._at : self._at + 20]
        found = repr(rest) if rest else "the end"
        return PodshedError(
            f"can't parse {self._field}: expected {wanted} at character {self._at + 1}, but found {found}"
        )
