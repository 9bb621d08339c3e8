"""Finding the JSON objects in a text of any length, holding one at a time.

Lines, arrays, and the lists inside envelopes are all just places where one object follows another.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

RECORD_CHARACTERS = 4 * 1024 * 1024
# EventList; AKS and Firehose; Kinesis; CloudWatch's subscription and its query; Cloud Logging; Pub/Sub.
LIST_KEYS = ("items", "records", "Records", "logEvents", "events", "entries", "receivedMessages")

# Groups are made atomic, not possessive: Debian 12's Python 3.11.2 mismatches a possessive group.
_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"'
_FLAT = rf'(?:{_STRING}|[\w.+-]++|[\[{{](?>(?:[^"\[\]{{}}]++|{_STRING})*)[\]}}])'
_MEMBER = rf"{_STRING}\s*+:\s*+{_FLAT}\s*+"
_LIST_KEY = rf'"(?:{"|".join(LIST_KEYS)})"\s*+:\s*+\['
_ENVELOPE_HEAD = re.compile(rf"\{{\s*+(?>(?:(?!{_LIST_KEY}){_MEMBER},\s*+)*){_LIST_KEY}")
_ENVELOPE_TAIL = re.compile(rf"\]\s*+(?>(?:,\s*+{_MEMBER})*)\}}")
_TAIL_CHARACTERS = 64 * 1024

_BLANKS = re.compile(r"[\s\ufeff]*")
_SEPARATORS = re.compile(r"[\s\ufeff,\[\]}]*")
_SEPARATORS_IN_ENVELOPE = re.compile(r"[\s,]*")

_DECODER = json.JSONDecoder()
_ENVELOPE: dict[str, Any] = {}  # told from any decoded object by its identity


def split(text: Iterable[str]) -> Iterator[dict[str, Any] | None]:
    """Each object as soon as its last character has come, and None for each one that can't be read."""
    scanner = _Scanner(iter(text))
    envelopes = 0
    while character := scanner.skip(_SEPARATORS_IN_ENVELOPE if envelopes else _SEPARATORS):
        if character == "]" and scanner.leave_envelope():
            envelopes -= 1
            continue
        found = scanner.take_object() if character == "{" else None
        if found is _ENVELOPE:
            envelopes += 1
            continue
        yield found
        if found is None:
            envelopes = 0
            scanner.skip_damage()
    if envelopes:
        yield None


class _Scanner:
    def __init__(self, text: Iterator[str]) -> None:
        self._source = text
        self._text, self._at = "", 0
        self._indent, self._in_indent = 0, True

    def skip(self, pattern: re.Pattern[str]) -> str:
        """Return the next character that `pattern` doesn't cover, or "" at the end."""
        while True:
            gap = pattern.match(self._text, self._at)
            assert gap
            self._at = gap.end()
            _, newline, last_line = gap[0].rpartition("\n")
            if newline:
                self._indent, self._in_indent = 0, True
            if self._in_indent:
                self._indent += len(last_line)
            if self._at < len(self._text):
                self._in_indent = False
                return self._text[self._at]
            if not self._read_on():
                return ""

    def take_object(self) -> dict[str, Any] | None:
        """The object that starts here. For an envelope, step into its list and return `_ENVELOPE`."""
        while not self._take(_ENVELOPE_HEAD):
            try:
                found, self._at = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can only cure a fault in the last line.
                if self._text.find("\n", error.pos) >= 0 or not self._read_on(RECORD_CHARACTERS):
                    return None
            except (ValueError, RecursionError):
                return None
            else:
                return dict(found)
        return _ENVELOPE

    def leave_envelope(self) -> bool:
        while not self._take(_ENVELOPE_TAIL):
            if not self._read_on(_TAIL_CHARACTERS):
                return False
        return True

    def skip_damage(self) -> None:
        """Go to the next line that is indented no deeper: a record's inner objects may be a user's own."""
        depth = self._indent
        while True:
            while (newline := self._text.find("\n", self._at)) < 0:
                self._at = len(self._text)
                if not self._read_on():
                    return
            self._at = newline
            if not self.skip(_BLANKS) or self._indent <= depth:
                return

    def _take(self, pattern: re.Pattern[str]) -> bool:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match is not None

    def _read_on(self, unless_holding: int = 1) -> bool:
        if len(self._text) - self._at >= unless_holding or (more := next(self._source, None)) is None:
            return False
        self._text, self._at = self._text[self._at :] + more, 0
        return True
