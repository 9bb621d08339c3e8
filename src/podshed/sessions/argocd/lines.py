"""Reading argocd-server's log. Users' text appears all over it, so a line is parsed, never searched."""

import json
import re
from datetime import datetime
from typing import NamedTuple

import msgspec

from podshed.inputs.times import parse_time
from podshed.kube.objects import Fields
from podshed.kube.resources import could_be_name
from podshed.marks.records import bounded

LINE_BYTES = 16 * 1024
NOBODY = "(anonymous)"  # Argo CD logs no name when its sign-in is off

_MESSAGE = "terminal session starting"
_PAIR = re.compile(r'([\w.-]++)=("(?>(?:[^"\\]++|\\.)*)"|[^\s"]*+)(?: ++|\Z)')
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


class Terminal(NamedTuple):
    """A person has asked for a terminal, and Argo CD is about to exec."""

    at: datetime
    namespace: str
    pod: str
    container: str
    person: str
    application: str


class _Logged(Fields, frozen=True):
    msg: str
    namespace: str
    pod_name: str
    container: str
    application: str
    user_name: str = ""
    app_namespace: str = ""


class Lines:
    """Cuts a stream at line feeds alone. No part of an overlong line is kept, lest its tail pass for one."""

    def __init__(self) -> None:
        self._start = b""

    def feed(self, piece: bytes) -> list[bytes]:
        *lines, rest = (self._start + piece).split(b"\n")
        self._start = rest[: LINE_BYTES + 1]
        return [line for line in lines if len(line) <= LINE_BYTES]


def time_of(line: bytes) -> datetime | None:
    """The node puts it before each line, and the program that logs has no say in it."""
    return parse_time(line.partition(b" ")[0].decode(errors="replace"))


def read_terminal(line: bytes, argocd_namespace: str) -> Terminal | None:
    if _MESSAGE.encode() not in line or (at := time_of(line)) is None:
        return None
    text = line.partition(b" ")[2].decode(errors="replace").strip()
    try:
        fields = json.loads(text, object_pairs_hook=_distinct) if text.startswith("{") else _logfmt(text)
        logged = msgspec.convert(fields, _Logged)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    if logged.msg != _MESSAGE or not (could_be_name(logged.namespace) and could_be_name(logged.pod_name)):
        return None
    # As Argo CD itself names an Application outside its own namespace.
    elsewhere = f"{logged.app_namespace}/" if logged.app_namespace not in ("", argocd_namespace) else ""
    person, application = bounded(logged.user_name or NOBODY), bounded(elsewhere + logged.application)
    return Terminal(at, logged.namespace, logged.pod_name, logged.container, person, application)


def _distinct(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _logfmt(text: str) -> dict[str, object]:
    pairs: list[tuple[str, object]] = []
    at = 0
    while at < len(text):
        if not (pair := _PAIR.match(text, at)):
            raise ValueError("not logfmt")
        key, value = pair.groups()
        pairs.append((key, _ESCAPE.sub(_unescape, value[1:-1]) if value.startswith('"') else value))
        at = pair.end()
    return _distinct(pairs)


def _unescape(escape: re.Match[str]) -> str:
    """Go's %q."""
    code = escape[1]
    return chr(min(int(code[1:], 16), 0x10FFFF)) if len(code) > 1 else _CONTROLS.get(code, code)
