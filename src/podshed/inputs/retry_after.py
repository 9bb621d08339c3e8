"""How long a busy server asks to be left alone, and whether to wait that out."""

from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# A wrong header must not stop the work for hours. The API server's own flow control asks for less.
LONGEST_SECONDS = 60.0
_MAX_RETRIES = 10  # as in client-go
_SHORTEST_WAIT_SECONDS = 0.1


def retry_after(status: int, headers: Mapping[str, str], now: datetime) -> float | None:
    """Seconds, at most `LONGEST_SECONDS`. None unless a 429 or a 5xx has a `Retry-After` that can be read."""
    if status != 429 and status < 500:
        return None
    text = headers.get("Retry-After", "").strip()
    if text.isascii() and text.isdigit():
        return min(float(text), LONGEST_SECONDS)
    if (until := _date(text)) is None:
        return None
    # By the server's own clock if it tells it, since ours may differ.
    seconds = (until - (_date(headers.get("Date", "")) or now)).total_seconds()
    return min(max(seconds, 0.0), LONGEST_SECONDS)


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def next_wait(asked: float | None, retries: int, seconds_left: float) -> float | None:
    """None means give up now: a request is never sent sooner than the server has asked."""
    if asked is None or retries >= _MAX_RETRIES:
        return None
    wait = max(asked, _SHORTEST_WAIT_SECONDS)
    return wait if wait <= seconds_left else None
