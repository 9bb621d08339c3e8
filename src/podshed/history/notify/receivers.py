"""The chart value `notify`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from podshed.errors import PodshedError
from podshed.history.notify.notifications import NOTIFIED


class _Entry(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    secret_name: str
    format: Literal["slack", "cloudevents"]
    events: tuple[str, ...] = NOTIFIED
    namespaces: tuple[str, ...] = ("*",)
    cluster: str = ""


@dataclass(frozen=True)
class Receiver:
    """Entries that name one Secret are one receiver, which hears each event once."""

    name: str
    folder: Path
    format: str
    cluster: str
    entries: Sequence[_Entry]

    def wants(self, event: str, namespace: str | None) -> bool:
        """A pause has no namespace, and concerns them all."""
        return any(
            event in entry.events
            and (namespace is None or any(fnmatchcase(namespace, glob) for glob in entry.namespaces))
            for entry in self.entries
        )


def read_receivers(text: str, secrets: Path) -> tuple[Receiver, ...]:
    """Each Secret is mounted under its own name in `secrets`."""
    try:
        entries = msgspec.json.decode(text or "[]", type=list[_Entry])
    except msgspec.DecodeError as error:
        raise PodshedError(f"can't read the receivers of notifications: {error}") from error
    by_name: dict[str, list[_Entry]] = {}
    for entry in entries:
        by_name.setdefault(entry.secret_name, []).append(entry)
    return tuple(
        Receiver(name, secrets / name, own[0].format, own[0].cluster, own) for name, own in by_name.items()
    )
