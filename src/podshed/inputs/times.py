"""Times and durations as people write them."""

import re
from datetime import UTC, datetime, timedelta

from podshed.errors import PodshedError

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h|d)")
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,5}}")
_LONGEST_DAYS = 3650


def parse_duration(text: str, name: str) -> timedelta:
    """Go's form, plus days: `90s`, `1h30m`, `7d`. `name` is the flag or key, for errors."""
    if not _DURATION.fullmatch(text):
        raise PodshedError(f"{name}: {text[:40]!r} is not a duration such as 90s, 15m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST_DAYS * _UNITS["d"]:
        raise PodshedError(f"{name}: {text!r} is longer than {_LONGEST_DAYS}d")
    return timedelta(seconds=seconds)


def format_duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(round(span.total_seconds()), 0), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def parse_time(text: str) -> datetime | None:
    """None unless the text is a time with a zone."""
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return time.astimezone(UTC) if time.tzinfo else None
    except (ValueError, OverflowError):
        return None


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
