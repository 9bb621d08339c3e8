"""A chart's .helmignore. Unlike Git's, it has no `**`, and `!` leaves out all that does not match."""

from __future__ import annotations

import re
from dataclasses import dataclass

from podshed.errors import PodshedError

HELMIGNORE = ".helmignore"
_DEFAULT = "templates/.?*"
_CHARACTER = r"(?:\\.|[^\\\]-])"
_RANGE = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?")
_TOKEN = re.compile(rf"\[(\^?+)((?:{_CHARACTER}(?:-{_CHARACTER})?)+)\]|\\.|.")


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]
    whole_path: bool
    only_folders: bool
    negated: bool


class IgnoreRules:
    def __init__(self, data: bytes, name: str) -> None:
        self._rules = []
        text = data.decode("utf-8-sig", "surrogateescape")
        for number, line in enumerate([*map(str.strip, text.split("\n")), _DEFAULT], 1):
            if not line or line.startswith("#"):
                continue
            if "**" in line:
                raise PodshedError(
                    f"{name}:{number}: Helm has no `**`. A pattern with no / matches at any depth."
                )
            glob = line.removeprefix("!").removesuffix("/")
            if (pattern := _compiled(glob.removeprefix("/"))) is None:
                raise PodshedError(f"{name}:{number}: Helm can't read {line[:60]!r}. Check its [ ] and \\.")
            self._rules.append(_Rule(pattern, "/" in glob, line.endswith("/"), line.startswith("!")))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        """`path` is relative to the chart. The caller doesn't look inside an ignored folder."""
        base = path.rpartition("/")[2]
        return any(
            rule.negated
            != bool(
                (is_folder or not rule.only_folders)
                and rule.pattern.fullmatch(path if rule.whole_path else base)
            )
            for rule in self._rules
        )


def _compiled(glob: str) -> re.Pattern[str] | None:
    """As Go's filepath.Match, which takes the first fit after each star, and so never backtracks."""
    chunks = [""]
    for token in _TOKEN.finditer(glob):
        if token[0] == "*":
            chunks.append("")
        elif token[0] in ("[", "\\"):
            # Helm notices a damaged pattern only up to the first star that follows something.
            return re.compile("(?!)") if any(chunks[:-1]) else None
        elif token[2]:
            chunks[-1] += _character_class(token[2], negated=bool(token[1]))
        else:
            chunks[-1] += "[^/]" if token[0] == "?" else re.escape(token[0][-1])
    first, *starred = chunks
    middle = "".join(f"(?>[^/]*?{chunk})" for chunk in starred[:-1])
    return re.compile(first + middle + (f"[^/]*{starred[-1]}" if starred else ""), re.DOTALL)


def _character_class(ranges: str, *, negated: bool) -> str:
    bounds = [(low[-1], (high or low)[-1]) for low, high in _RANGE.findall(ranges)]
    inside = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in bounds if low <= high)
    if not inside:
        return "." if negated else "(?!)"
    return f"[{'^' * negated}{inside}]"
