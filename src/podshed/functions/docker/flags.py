"""Reads a `docker run` command line. A flag that podshed can't honour is refused, never ignored."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from podshed.functions.protocol.calls import Call, CallFailed, Mount

_SHORT = {"i": "interactive", "a": "attach", "e": "env", "u": "user", "v": "volume", "w": "workdir"}
_SWITCHES = {"rm", "interactive"}
_VALUED = {"entrypoint", "mount", "network", "pull", "security-opt", *_SHORT.values()} - _SWITCHES
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_NETWORKS = {"none": False, "host": True, "bridge": True, "default": True}
_NO_NEW_PRIVILEGES = {"no-new-privileges", "no-new-privileges=true", "no-new-privileges:true"}
_MOUNT_KEYS = {
    "type": "type",
    "source": "source",
    "src": "source",
    "target": "target",
    "destination": "target",
    "dst": "target",
    "readonly": "readonly",
    "ro": "readonly",
}


class Run(NamedTuple):
    call: Call
    reads_stdin: bool


def parse_run(arguments: Sequence[str]) -> Run:
    """`arguments` are those after `docker run`."""
    flags, rest = _split(list(arguments))
    if not rest:
        raise CallFailed("docker run needs an image")

    def every(name: str) -> list[str]:
        return [value for flag, value in flags if flag == name]

    last = dict(flags)
    _check_attach(every("attach"))
    for option in every("security-opt"):
        if option not in _NO_NEW_PRIVILEGES:
            raise CallFailed(f"--security-opt {option} isn't supported; only no-new-privileges is")
    network = last.get("network")
    if network is not None and network not in _NETWORKS:
        raise CallFailed(f"--network {network} isn't supported; use none or host")
    pull = last.get("pull", "missing")
    if pull not in ("missing", "always", "never"):
        raise CallFailed(f"--pull {pull} isn't supported; use missing, always or never")
    if not _truth("--rm", last.get("rm", "true")):
        raise CallFailed("--rm=false isn't supported: a function's pod is always deleted")
    workdir = last.get("workdir") or None
    if workdir and not workdir.startswith("/"):
        raise CallFailed(f"--workdir {workdir} must be an absolute path")
    call = Call(
        image=rest[0],
        args=tuple(rest[1:]),
        env=tuple(_variable(text) for text in every("env")),
        mounts=(*map(_mount, every("mount")), *map(_volume, every("volume"))),
        network=None if network is None else _NETWORKS[network],
        user=last.get("user") or None,
        entrypoint=last.get("entrypoint"),
        workdir=workdir,
        pull=pull,
    )
    return Run(call, _truth("--interactive", last.get("interactive", "false")))


def _split(arguments: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The flags under their long names, and the image with what follows it."""
    flags = []
    waiting = arguments[::-1]
    while waiting and waiting[-1].startswith("-") and waiting[-1] != "-":
        word = waiting.pop()
        if word == "--":
            break
        value: str | None
        if word.startswith("--"):
            spelling, equals, value = word.partition("=")
            name = "network" if spelling == "--net" else spelling[2:]
            value = value if equals else None
        else:
            spelling, name, tail = word[:2], _SHORT.get(word[1], ""), word[2:]
            if name in _SWITCHES and tail and not tail.startswith("="):
                waiting.append(f"-{tail}")  # as in -it
                tail = ""
            value = tail.removeprefix("=") if tail else None
        if name not in _SWITCHES | _VALUED:
            raise CallFailed(f"podshed's stand-in for docker doesn't support the flag {spelling}")
        if value is None and name in _VALUED:
            if not waiting:
                raise CallFailed(f"the flag {spelling} needs a value")
            value = waiting.pop()
        flags.append((name, "true" if value is None else value))
    return flags, waiting[::-1]


def _truth(what: str, text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise CallFailed(f"{what} takes true or false, not {text!r}")
    return _TRUTH[text.lower()]


def _check_attach(streams: list[str]) -> None:
    attached = {stream.upper() for stream in streams}
    if attached and attached - {"STDIN"} != {"STDOUT", "STDERR"}:
        raise CallFailed("--attach is supported only for STDOUT and STDERR together, with or without STDIN")


def _variable(text: str) -> tuple[str, str | None]:
    name, equals, value = text.partition("=")
    if not name:
        raise CallFailed("--env needs a variable's name")
    return name, value if equals else None


def _mount(text: str) -> Mount:
    fields = {}
    for field in _csv_fields(text):
        key, equals, value = field.partition("=")
        if key.lower() not in _MOUNT_KEYS:
            raise CallFailed(f"--mount doesn't support the option {key!r}")
        fields[_MOUNT_KEYS[key.lower()]] = value if equals or key.lower() not in ("readonly", "ro") else "1"
    kind, source, target = fields.get("type", "volume"), fields.get("source"), fields.get("target")
    writable = not _truth("--mount readonly", fields.get("readonly", "false"))
    if not target:
        raise CallFailed(f"--mount {text} needs a target")
    if kind == "bind":
        if not source:
            raise CallFailed(f"--mount {text} needs a source")
        return Mount(source, target, writable)
    # kustomize puts its working directory in front of a volume's name, even of an empty one.
    if kind == "volume" and source and (name := os.path.relpath(source)) != ".":
        return _cache(name, target)
    if kind not in ("tmpfs", "volume"):
        raise CallFailed(f"--mount type={kind} isn't supported; use bind, tmpfs or volume")
    return Mount(None, target, writable)  # kustomize gives a tmpfs a source that means nothing


def _csv_fields(text: str) -> list[str]:
    if '"' not in text:
        return text.split(",")
    import csv

    try:
        return next(csv.reader([text], strict=True))
    except csv.Error as error:
        raise CallFailed(f"can't read --mount {text}: {error}") from error


def _volume(text: str) -> Mount:
    parts = text.split(":")
    if len(parts) > 3 or not all(parts):
        raise CallFailed(f"can't read -v {text}: expected SOURCE:TARGET, then :ro or :rw if you like")
    if len(parts) == 1:
        return Mount(None, text, writable=True)
    source, target, mode = [*parts, "rw"][:3]
    if mode not in ("ro", "rw"):
        raise CallFailed(f"-v doesn't support the option {mode!r}")
    if not source.startswith(("/", ".")):
        return _cache(source, target)
    return Mount(source, target, writable=mode == "rw")


def _cache(name: str, target: str) -> Mount:
    """Always writable: kustomize and kpt say `readonly` of every mount that doesn't say otherwise."""
    return Mount(None, target, writable=True, volume=name)
