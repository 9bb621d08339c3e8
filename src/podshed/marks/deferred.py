"""Sessions that were let in although their pod's marks could not be written.

Each waits under its own key of one ConfigMap, so recorders add them with no conflict. The evicter moves them
to their pods once it can, and evicts no pod that has one.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from podshed.marks.records import Record, Session

KEPT_PER_POD = 16


class Deferred(Record, frozen=True):
    namespace: str
    pod: str
    id: str
    session: Session
    cause: str

    @property
    def key(self) -> str:
        return f"{self.session.pod_uid}.{self.id}"


def read_deferred(data: Mapping[str, str]) -> list[Deferred]:
    """Oldest first. A key that podshed didn't write is left out."""
    found = []
    for key, text in data.items():
        with suppress(msgspec.DecodeError, RecursionError):
            if (deferred := msgspec.json.decode(text, type=Deferred)).key == key:
                found.append(deferred)
    return sorted(found, key=lambda deferred: (deferred.session.started, deferred.key))


def surplus(of_one_pod: Sequence[Deferred]) -> list[Deferred]:
    """The older sessions that a later one stands for, so that a robot can't fill the ConfigMap.

    A later session of the same person, kind and rule keeps the pod for as long, and gives it the same fate.
    """

    def terms(deferred: Deferred) -> tuple[str, ...]:
        session = deferred.session
        debugged = session.container if session.kind == "debug" else ""  # each ends with its own container
        return session.who, session.kind, session.rule, session.action, debugged

    latest = {terms(deferred): deferred.key for deferred in of_one_pod}
    return [deferred for deferred in of_one_pod[:-KEPT_PER_POD] if latest[terms(deferred)] != deferred.key]
