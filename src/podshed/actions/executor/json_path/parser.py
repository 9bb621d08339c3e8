"""Reads a template. The grammar, with its oddities, is that of Kubernetes' client-go."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TypeAlias

MAX_NESTING = 20

_WORD = r"[^ \t\r\n.,\[\]$@{}"
_FIELD = rf"(?:\\.|{_WORD}\\])*"
_QUOTED = r""""(?:[^\n]*?[^\\\n])??"|'(?:[^\n]*?[^\\\n])??'"""
_TOKEN = re.compile(
    rf"""[ @$]
    | \[\?\((?P<filter>[^'")\n]*(?:(?:{_QUOTED})[^)\n]*)?)\)\]
    | (?P<descent>\.\.)(?P<below>(?=\w){_FIELD})?
    | \.(?P<field>{_FIELD})
    | \[(?!\?\()(?P<index>[^\]\n]*)\]
    | (?P<quoted>{_QUOTED})
    | (?P<number>[-+][0-9.]*|[0-9][0-9.]*)
    | (?P<word>\w{_WORD}]*)""",
    re.VERBOSE | re.DOTALL,
)
_SLICE = re.compile(r"(-?[0-9]{1,18})?(:(-?[0-9]{1,18})?)?(?::(-?[0-9]{1,18})?)?")
_COMPARISON = re.compile(r"([^!<>=]+)([!<>=]+)(.+?)")
_ESCAPE = re.compile(
    r"""\\(?:([abfnrtv\\'"])|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|([0-3][0-7]{2})|)"""
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True)
class Literal:
    value: str | int | float | bool


@dataclass(frozen=True)
class Field:
    name: str


@dataclass(frozen=True)
class Key:
    """`['a.b']`, which kubectl reads as the path `.a.b`."""

    text: str
    path: Path


@dataclass(frozen=True)
class Wildcard:
    pass


@dataclass(frozen=True)
class Descent:
    pass


@dataclass(frozen=True)
class Slice:
    start: int = 0
    end: int | None = None
    step: int = 1
    is_index: bool = False


@dataclass(frozen=True)
class Union:
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Filter:
    left: Path
    operator: str = ""
    """Empty if the left side only has to exist."""
    right: Path = ()


@dataclass(frozen=True)
class _Keyword:
    word: str


Step: TypeAlias = Literal | Field | Key | Wildcard | Descent | Slice | Union | Filter
Path: TypeAlias = "tuple[Step, ...]"


@dataclass(frozen=True)
class Range:
    path: Path
    body: Template = field(default_factory=list)


Template: TypeAlias = "list[Path | Range]"


def parse(text: str) -> Template:
    """Raises ValueError with the cause."""
    blocks: list[Template] = [[]]
    at = 0
    while (opening := text.find("{", at)) >= 0:
        blocks[-1] += [(Literal(text[at:opening]),)] if opening > at else []
        steps, at = _steps(text, opening + 1)
        if steps == [_Keyword("end")]:
            if len(blocks) == 1:
                raise ValueError("{end} has no {range}")
            blocks.pop()
        elif steps[:1] == [_Keyword("range")]:
            blocks[-1].append(loop := Range(_path(steps[1:])))
            blocks.append(loop.body)
            if len(blocks) > MAX_NESTING:
                raise ValueError(f"ranges are nested more than {MAX_NESTING} deep")
        else:
            blocks[-1].append(_path(steps))
    if at == 0:
        raise ValueError("put each path in braces, as in {.metadata.name}")
    blocks[-1] += [(Literal(text[at:]),)] if text[at:] else []
    return blocks[0]


def _steps(text: str, at: int) -> tuple[list[Step | _Keyword], int]:
    """Up to the closing brace, and the place after it."""
    steps: list[Step | _Keyword] = []
    while not text.startswith("}", at):
        if not (token := _TOKEN.match(text, at)):
            rest = text[at : at + 20]
            raise ValueError(f"can't read {rest!r}" if rest else "put each path in braces, and close them")
        if token["descent"] and steps[-1:] == [Descent()]:
            raise ValueError("`..` can't follow `..`")
        steps += _meaning(token)
        at = token.end()
    return steps, at + 1


def _meaning(token: re.Match[str]) -> list[Step | _Keyword]:
    if token["descent"]:
        return [Descent(), *([_field(token["below"])] if token["below"] else [])]
    match token.lastgroup:
        case "filter":
            compared = _COMPARISON.fullmatch(token["filter"])
            if compared and compared[2] not in ("==", "!=", "<", ">", "<=", ">="):
                raise ValueError(f"a filter has no operator {compared[2]}")
            return (
                [Filter(_inner(compared[1]), compared[2], _inner(compared[3]))]
                if compared
                else [Filter(_inner(token["filter"]))]
            )
        case "field":
            return [_field(token["field"])]
        case "index":
            parts = token["index"].split(",")
            return [
                Union(tuple((_index(part.strip(" ")),) for part in parts)) if parts[1:] else _index(parts[0])
            ]
        case "quoted":
            return [Literal(_unquoted(token["quoted"]))]
        case "number":
            return [Literal(float(token["number"]) if "." in token["number"] else int(token["number"]))]
        case "word":
            word = token["word"]
            return [Literal(word == "true") if word in ("true", "false") else _Keyword(word)]
    return []


def _field(text: str) -> Field | Wildcard:
    return Wildcard() if text == "*" else Field(text.replace("\\", ""))


def _index(text: str) -> Key | Slice:
    if key := re.fullmatch(r"'([^']*)'", text):
        return Key(key[1], _inner(f".{key[1]}"))
    if not (bounds := _SLICE.fullmatch(":" if text == "*" else text)):
        raise ValueError(f"[{text[:40]}] is no index, slice or key in single quotes")
    start, colon, end, step = bounds.groups()
    if colon is None:
        return Slice(int(start or 0), int(start or 0) + 1, is_index=True)
    return Slice(int(start or 0), int(end) if end else None, int(step or 1))


def _inner(text: str) -> Path:
    return _path(_steps(text + "}", 0)[0])


def _path(steps: list[Step | _Keyword]) -> Path:
    for step in steps:
        if isinstance(step, _Keyword):
            raise ValueError(
                f"{step.word[:40]!r} is no keyword here. A path starts with a dot, as in {{.metadata.name}}"
            )
    return tuple(step for step in steps if not isinstance(step, _Keyword))


def _unquoted(quoted: str) -> str:
    """With Go's escapes. `\\x` and octal ones are bytes, and the others are characters."""

    def resolve(escape: re.Match[str]) -> str:
        letter, byte, short, long, octal = escape.groups()
        if letter and letter != {'"': "'", "'": '"'}[quoted[0]]:
            return _LETTERS.get(letter, letter)
        if byte or octal:
            return bytes([int(byte, 16) if byte else int(octal, 8)]).decode(errors="surrogateescape")
        if (code := int(short or long or "d800", 16)) > 0x10FFFF or 0xD800 <= code < 0xE000:
            raise ValueError(f"{quoted[:40]} has an escape that kubectl doesn't know")
        return chr(code)

    return _ESCAPE.sub(resolve, quoted[1:-1]).encode(errors="surrogateescape").decode(errors="replace")
