"""Messages for Slack's incoming webhooks. Each sums up all that waits, and a storm spaces them out."""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence

import msgspec

from podshed.errors import printable
from podshed.history.notify.formats import Message
from podshed.history.notify.notifications import NOTIFIED, Notification

_GATHER_SECONDS = 2
_GAPS = (5, 15, 30, 60, 300)  # after the first, second and further messages of a busy spell
_LONGEST_FOR_ENTERED = 60
_MAX_LINES, _NAMED_PODS, _PIECE_LENGTH = 15, 3, 200
_VERBS = {"blocked": "can't evict", "paused": "paused all evictions"}
_AT_A_WORDS_START = re.compile(r"(?<!\w)@")


class Slack:
    def is_due(self, waiting: Collection[Notification], waited: float, sent_ago: Sequence[float]) -> bool:
        gap = _GAPS[min(len(sent_ago), len(_GAPS)) - 1] if sent_ago else 0
        if any(each.type == "entered" for each in waiting):
            gap = min(gap, _LONGEST_FOR_ENTERED)
        return waited >= _GATHER_SECONDS and min(sent_ago, default=0) >= gap

    def message(self, waiting: Collection[Notification], cluster: str) -> Message:
        groups = _grouped(waiting, lambda each: (each.type, each.who, each.detail))
        if len(groups) > _MAX_LINES:
            groups = _grouped(waiting, lambda each: (each.type, each.who))
            groups.sort(
                key=lambda group: (NOTIFIED.index(group[0].type), len(group))
            )  # a robot's lines go last
        lines = [f"[{cluster}] {line}" if cluster else line for line in map(_line, groups[:_MAX_LINES])]
        if rest := Counter(each.type for group in groups[_MAX_LINES:] for each in group):
            counts = ", ".join(f"{count} {kind}" for kind, count in rest.items())
            lines.append(f"And more: {counts}. See kubectl podshed history.")
        body = {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
        return Message(list(waiting), "application/json", msgspec.json.encode(body))


def _grouped(
    waiting: Collection[Notification], sort_of: Callable[[Notification], Hashable]
) -> list[list[Notification]]:
    groups: dict[Hashable, list[Notification]] = {}
    for each in sorted(waiting, key=lambda each: each.at):
        groups.setdefault(sort_of(each), []).append(each)
    return list(groups.values())


def _line(group: Sequence[Notification]) -> str:
    first, pods = group[0], list(dict.fromkeys(each.subject for each in group))
    where = ", ".join(pods[:_NAMED_PODS])
    if len(pods) > _NAMED_PODS:
        where = f"{len(pods)} pods ({where}, ...)"
    times = f"{len(group)} times" if len(group) > len(pods) else ""
    words = " ".join(filter(None, (_text(first.who), _VERBS.get(first.type, first.type), where, times)))
    others = " (and others)" if any(each.detail != first.detail for each in group) else ""
    # By this, a reader knows a line that was sent twice.
    mark = hashlib.sha256(first.id.encode()).hexdigest()[:8]
    return f"{words}{': ' if first.detail else ''}{_text(first.detail)}{others} [{mark}]"


def _text(given: str) -> str:
    """Slack reads <...> whatever `mrkdwn` says, and its imitators call everybody for a bare @channel."""
    text = printable(given)
    text = text if len(text) <= _PIECE_LENGTH else text[: _PIECE_LENGTH - 3] + "..."
    return _AT_A_WORDS_START.sub("@\N{ZERO WIDTH SPACE}", html.escape(text, quote=False))
