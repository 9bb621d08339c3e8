"""Versions of one pod, and the record that comes of observing them."""

from msgspec.structs import replace

from podshed.history.record import Event, new_record
from podshed.history.updates import observe
from podshed.marks.summary import fold
from tests.unit.pods import NOON, UID, at, marks, patched, pod

BLANK = new_record("shop", "web-1", UID)


def version(number, wanted=None, base=None, **metadata):
    base = base or pod(**metadata)
    return replace(
        base, metadata=replace(patched(base.metadata, fold(wanted or marks())), resource_version=str(number))
    )


def terminating(number, wanted, since=NOON, **status):
    gone_by = since + (at(seconds=30) - NOON)
    return version(
        number, wanted, pod(status=status, deletionTimestamp=gone_by, deletionGracePeriodSeconds=30)
    )


def observed(*versions, record=BLANK, now=NOON):
    for each in versions:
        record = observe(record, each, now)
    return record


def asked(kind, by, when=NOON, **fields):
    return Event(kind, when, "admission", by, **fields)


def story(record):
    return [(each.type, each.who) for each in record.spec.events]


def outbox(record):
    return [each.key for each in record.progress.unsent]
