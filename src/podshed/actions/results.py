"""What an executor reports. It travels in the pod's termination message, which takes no right to write."""

from typing import Literal

import msgspec

from podshed.errors import printable

# The kubelet keeps the last 4,096 bytes of a termination message.
MAX_OUTPUT_BYTES = 3072
MAX_MESSAGE_BYTES = 900
WARNING = "Warning: "
"""Starts each warning, at the end of a message."""


class Result(msgspec.Struct, frozen=True):
    phase: Literal["Succeeded", "Failed"]
    message: str = ""
    outputs: dict[str, str] = {}
    performed: bool = False


def failure(message: str, *, performed: bool = False) -> Result:
    return Result("Failed", brief(message), performed=performed)


def brief(message: str) -> str:
    """One safe line. The middle goes, because Kubernetes puts the cause at the end."""
    text = printable(" ".join(message.split()))
    keep = min(len(text), MAX_MESSAGE_BYTES) // 2
    shown = text
    while len(msgspec.json.encode(shown)) > MAX_MESSAGE_BYTES:
        keep = keep * 9 // 10
        shown = f"{text[:keep]} ... {text[-keep:]}"
    return shown


def read_result(text: str) -> Result | None:
    try:
        return msgspec.json.decode(text, type=Result)
    except msgspec.DecodeError:
        return None
