"""How `doctor` has the recorder try marks. Rules often exempt by account, so only its own try counts.

`doctor` execs into a pod that can't exist, with real ones' names as the command. The answer is a warning.
"""

import base64
import re
from collections.abc import Iterable

import msgspec

from podshed.marks.records import Record

DRY_RUN_POD = "podshed:dry-run"
PODS_AT_ONCE = 20

_PREFIX = "podshed: dry run "


class DryRun(Record, frozen=True):
    """Of one namespace. It names only the first pod that was refused, since warnings have little room."""

    tried: int
    refused: int = 0
    pod: str = ""
    cause: str = ""

    def as_warning(self) -> str:
        return _PREFIX + base64.b64encode(msgspec.json.encode(self)).decode()


def read_dry_run(warnings: Iterable[str]) -> DryRun | None:
    found = re.search(f'"{_PREFIX}([^"]*)"', " ".join(warnings))
    try:
        return msgspec.json.decode(base64.b64decode(found[1]), type=DryRun) if found else None
    except (ValueError, msgspec.DecodeError):  # the API server cuts warnings short when there are many
        return None
