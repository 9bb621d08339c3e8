"""The caller's side of the broker's socket. Nothing is released until the whole result has arrived."""

from __future__ import annotations

import json
import os
import socket
import time
from typing import Any

from podshed.errors import PodshedError
from podshed.functions.protocol import wire
from podshed.functions.protocol.calls import MAX_STREAM_BYTES, Call, Caller, CallFailed, Mount, Result
from podshed.functions.protocol.socket_paths import at_path

# The broker knows what it was waiting for, so let it be the one to report a time-out.
_GRACE_SECONDS = 2.0


def run(caller: Caller, call: Call, stdin: bytes) -> Result:
    if len(stdin) > MAX_STREAM_BYTES:
        raise CallFailed(f"the input for {call.image} is over the limit of {MAX_STREAM_BYTES >> 20} MiB")
    call = _with_real_sources(call, caller)
    binds = [(mount.source, mount.writable) for mount in call.mounts if mount.source is not None]
    if binds:
        from podshed.functions.protocol import mounts  # tarfile is slow to import

    with _Conversation(caller, call.image) as broker:
        broker.request("run", [call])
        broker.hear()
        archives = [mounts.pack(source) for source, _ in binds]
        broker.say({"sizes": [len(part) for part in (stdin, *archives)]}, stdin, *archives)
        answer = broker.hear()
        stdout, stderr, *changed = [broker.read(size) for size in answer["sizes"]]

    if changed:
        sent = [(source, archive) for (source, rw), archive in zip(binds, archives, strict=True) if rw]
        mounts.copy_back([(*before, after) for before, after in zip(sent, changed, strict=True)])
    return Result(answer["code"], stdout, stderr)


def prepare(caller: Caller, calls: list[Call]) -> None:
    possible = []
    for call in calls:
        try:
            possible.append(_with_real_sources(call, caller))
        except PodshedError:
            continue  # an earlier step may yet create the mount
    if possible:
        with _Conversation(caller, possible[0].image) as broker:
            broker.request("prepare", possible)


def _with_real_sources(call: Call, caller: Caller) -> Call:
    return call._replace(mounts=tuple(_with_real_source(mount, caller.mount_root) for mount in call.mounts))


def _with_real_source(mount: Mount, root: str | None) -> Mount:
    if mount.source is None:
        return mount
    try:
        source = os.path.realpath(mount.source, strict=True)
    except (OSError, ValueError) as error:
        raise CallFailed(f"can't mount {mount.source}: {getattr(error, 'strerror', error)}") from error
    if root is not None and os.path.commonpath([root, source]) != root:
        raise CallFailed(f"can't mount {mount.source}: it leads out of {root}")
    return mount._replace(source=source)


def _describe(call: Call) -> dict[str, Any]:
    def spell(text: str | None) -> str | None:
        return None if text is None else wire.spell(text)

    return {
        "image": spell(call.image),
        "env": [
            {
                "name": spell(name),
                "value": spell(os.environ.get(name) if value is None else value),
                "bare": value is None,
            }
            for name, value in call.env
        ],
        "mounts": [
            {
                "kind": _kind(mount),
                "source": spell(mount.source if mount.volume is None else mount.volume),
                "target": spell(mount.target),
                "writable": mount.writable,
                "executable": mount.source is not None and os.access(mount.source, os.X_OK),
            }
            for mount in call.mounts
        ],
        "network": call.network,
        "user": spell(call.user),
        "entrypoint": spell(call.entrypoint),
        "args": [spell(argument) for argument in call.args],
        "workdir": spell(call.workdir),
        "pull": call.pull,
    }


def _kind(mount: Mount) -> str:
    if mount.volume is not None:
        return "cache"
    if mount.source is None:
        return "tmpfs"
    if os.path.isdir(mount.source):  # noqa: PTH112 - pathlib is slow to import
        return "folder"
    if os.path.isfile(mount.source):  # noqa: PTH113
        return "file"
    raise CallFailed(f"can't mount {mount.source}: only files and folders can be copied into a pod")


class _Conversation:
    def __init__(self, caller: Caller, image: str) -> None:
        self._caller = caller
        self._image = image

    def __enter__(self) -> _Conversation:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._watch_the_clock()
            at_path(self._socket.connect, self._caller.socket)
        except OSError as error:
            self._socket.close()
            raise CallFailed(
                f"can't reach the broker at {self._caller.socket}: {error.strerror or error}.\n"
                "Start one with `podshed fn broker --socket PATH`, or unset PODSHED_BROKER."
            ) from error
        self._incoming = self._socket.makefile("rb")
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._incoming.close()
        self._socket.close()
        if isinstance(error, TimeoutError):
            raise CallFailed(f"{self._image} timed out: the broker didn't answer by the deadline") from error
        if isinstance(error, ConnectionError):
            raise CallFailed(f"{self._image} was cut off before its whole result had arrived") from error

    def request(self, verb: str, calls: list[Call]) -> None:
        deadline = self._caller.deadline
        has_cache = any(mount.volume is not None for call in calls for mount in call.mounts)
        self.say(
            {
                "version": wire.VERSION_WITH_CACHES if has_cache else wire.VERSION,
                "verb": verb,
                "project": self._caller.project,
                "timeout": None if deadline is None else deadline - time.time(),
                "calls": [_describe(call) for call in calls],
            }
        )

    def say(self, message: dict[str, Any], *parts: bytes) -> None:
        try:
            for part in filter(None, (wire.encode(message), *parts)):
                self._watch_the_clock()
                self._socket.sendall(part)
        except ConnectionError:
            self.hear()  # the broker may have left its reason
            raise

    def hear(self) -> dict[str, Any]:
        self._watch_the_clock()
        line = self._incoming.readline(wire.MAX_MESSAGE_BYTES)
        if not line.endswith(b"\n"):
            raise ConnectionError
        try:
            message: dict[str, Any] = dict(json.loads(line))
        except (ValueError, TypeError):
            raise CallFailed(f"what listens at {self._caller.socket} isn't a podshed broker") from None
        if "error" in message:
            raise CallFailed(message["error"])
        return message

    def read(self, size: int) -> bytes:
        self._watch_the_clock()
        data = self._incoming.read(size)
        if len(data) != size:
            raise ConnectionError
        return data

    def _watch_the_clock(self) -> None:
        if self._caller.deadline is not None:
            self._socket.settimeout(max(self._caller.deadline - time.time(), 0) + _GRACE_SECONDS)
