"""A call as the broker receives it. The other end of the socket is checked like any other input."""

from __future__ import annotations

import posixpath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from podshed.errors import PodshedError
from podshed.functions.protocol import wire
from podshed.functions.protocol.calls import MAX_STREAM_BYTES

Text = Annotated[str, Meta(pattern=r"\A[\x01-\xff]*\Z")]
Size = Annotated[int, Meta(ge=0, le=MAX_STREAM_BYTES)]
COPIED_KINDS = ("file", "folder")


class Variable(Struct, frozen=True):
    name: Annotated[str, Meta(pattern=r"\A[\x01-<>-\xff]+\Z")]
    value: Text | None
    bare: bool = False


class MountRequest(Struct, frozen=True):
    kind: Literal["file", "folder", "tmpfs", "cache"]
    source: Text | None
    """A path of the caller's, or a cache's name."""
    target: Text
    writable: bool = False
    executable: bool = False

    @property
    def is_copy(self) -> bool:
        return self.kind in COPIED_KINDS


class CallRequest(Struct, frozen=True):
    image: Text
    env: Annotated[tuple[Variable, ...], Meta(max_length=1000)] = ()
    mounts: Annotated[tuple[MountRequest, ...], Meta(max_length=16)] = ()
    network: bool | None = False
    user: Text | None = "nobody"
    entrypoint: Text | None = None
    args: tuple[Text, ...] = ()
    workdir: Text | None = None
    pull: Literal["missing", "always", "never"] = "missing"


class Request(Struct, frozen=True):
    verb: Literal["run", "prepare"]
    calls: Annotated[tuple[CallRequest, ...], Meta(min_length=1)]
    project: str | None = None
    timeout: float | None = None


class Upload(Struct, frozen=True):
    sizes: tuple[Size, ...]


class _Versioned(Struct):
    version: int


def read_request(line: bytes) -> Request:
    try:
        if msgspec.json.decode(line, type=_Versioned).version not in (wire.VERSION, wire.VERSION_WITH_CACHES):
            raise PodshedError(
                "the broker and its caller are different versions of podshed. Restart the broker."
            )
        request = msgspec.json.decode(line, type=Request)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PodshedError(f"the broker can't read the call: {error}") from error
    return replace(request, calls=tuple(_unspelled(call) for call in request.calls))


def read_upload(line: bytes, call: CallRequest) -> Upload:
    try:
        upload = msgspec.json.decode(line, type=Upload)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PodshedError(f"the broker can't read the call's input: {error}") from error
    if len(upload.sizes) != 1 + sum(mount.is_copy for mount in call.mounts):
        raise PodshedError("the call's input doesn't match its mounts")
    return upload


def _unspelled(call: CallRequest) -> CallRequest:
    def optional(text: str | None) -> str | None:
        return None if text is None else wire.unspell(text)

    def tidy(path: str) -> str:
        return posixpath.normpath(wire.unspell(path)).replace("//", "/")

    return replace(
        call,
        image=wire.unspell(call.image),
        env=tuple(Variable(wire.unspell(v.name), optional(v.value), v.bare) for v in call.env),
        mounts=tuple(
            replace(m, source=m.source and tidy(m.source), target=tidy(m.target)) for m in call.mounts
        ),
        user=optional(call.user),
        entrypoint=optional(call.entrypoint),
        args=tuple(wire.unspell(argument) for argument in call.args),
        workdir=optional(call.workdir),
    )
