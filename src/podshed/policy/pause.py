"""The cluster-wide brake, as it is stored in the state ConfigMap."""

from collections.abc import Mapping

import msgspec

from podshed.errors import PodshedError
from podshed.installation import STATE_CONFIG_MAP
from podshed.marks.records import Record, Time

PAUSE_KEY = "pause"


class Pause(Record, frozen=True):
    until: Time
    by: str = ""
    reason: str = ""


def read_pause(data: Mapping[str, str]) -> Pause | None:
    """The pause in the ConfigMap's data, even one that has run out."""
    if not data.get(PAUSE_KEY):
        return None
    try:
        return msgspec.json.decode(data[PAUSE_KEY], type=Pause)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PodshedError(
            f"can't read {PAUSE_KEY} in ConfigMap {STATE_CONFIG_MAP} ({error}). "
            "Remove it with `kubectl podshed resume`."
        ) from error
