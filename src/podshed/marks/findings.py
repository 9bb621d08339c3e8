"""A witness's termination message. Whoever is inside the pod can forge it, and the kubelet may cut it short.

The first line is its verdict and the second its counts, in JSON. Each further line is `f` and a file, or `p`
and a process, percent-encoded.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal, TypeAlias, TypeVar
from urllib.parse import unquote

import msgspec

T = TypeVar("T")
_Number: TypeAlias = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Hundredths: TypeAlias = Annotated[int, msgspec.Meta(ge=0, lt=2**36)]
Walk: TypeAlias = Literal["whole", "gaps", "cut", "none"]


class Verdict(msgspec.Struct, frozen=True):
    blind: bool = False  # it doesn't see its target's main process
    user: tuple[_Number, _Number] | None = None  # it has to run with this uid and gid
    clear: _Hundredths | None = None  # every process that came before this long after its start has gone
    quiet: _Hundredths = 0  # the last one went this long before its verdict
    sure: bool = False  # that one was seen, and was no probe
    matched: bool = False  # it saw a process that began just as the only session was admitted

    @property
    def clear_for(self) -> timedelta | None:
        return None if self.clear is None or self.blind else timedelta(milliseconds=10 * self.clear)

    @property
    def quiet_for(self) -> timedelta:
        return timedelta(milliseconds=10 * self.quiet)


class _Counts(msgspec.Struct, frozen=True):
    walk: Walk
    files: _Number
    processes: _Number


@dataclass(frozen=True)
class Findings:
    walk: Walk
    files: tuple[str, ...]
    more_files: int
    processes: tuple[str, ...]
    more_processes: int


def read_verdict(message: str) -> Verdict | None:
    return _decoded(message.partition("\n")[0], Verdict)


def read_findings(message: str) -> Findings | None:
    lines = message.split("\n")[1:-1]  # the last is empty, or was cut
    counts = _decoded(lines[0], _Counts) if lines else None
    if counts is None:
        return None
    files, processes = (
        tuple(sorted(unquote(line[1:], errors="backslashreplace") for line in lines if line[:1] == kind))
        for kind in "fp"
    )
    more_files, more_processes = counts.files - len(files), counts.processes - len(processes)
    return Findings(counts.walk, files, max(more_files, 0), processes, max(more_processes, 0))


def _decoded(line: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(line, type=kind)
    except (msgspec.DecodeError, RecursionError):
        return None
