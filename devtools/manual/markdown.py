"""Tables and sections whose text can't be taken for markup."""

import json
import re
from collections.abc import Iterable, Sequence


def page(title: str, source: str, *sections: str) -> str:
    return "\n\n".join([f"# {title}", f"`./dev docs` makes this page from {source}.", *sections]) + "\n"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_line(heading), "|---" * len(heading) + "|", *map(_line, rows)]
    return "\n".join(lines)


def code(value: object) -> str:
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def prose(text: str) -> str:
    """Plain text on one line. What is between backticks stays code."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"[*<\[$]", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
