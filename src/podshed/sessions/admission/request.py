"""The ways into a pod that an admission request opens."""

import hashlib
import secrets
from datetime import datetime

import msgspec

from podshed.kube.objects import Fields
from podshed.marks.records import Kind
from podshed.service.admission import AdmissionRequest
from podshed.sessions.entry import Entry


class _Options(Fields, frozen=True):
    container: str = ""
    command: tuple[str, ...] = ()


class _DebugContainer(Fields, frozen=True):
    name: str
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _DebugSpec(Fields, frozen=True):
    ephemeral_containers: tuple[_DebugContainer, ...] = ()


class _DebuggedPod(Fields, frozen=True):
    spec: _DebugSpec


def debug_session_id(container: str, user: str) -> str:
    """The same on every call: recording changes the pod, which makes the API server ask again."""
    return "debug-" + hashlib.sha256(f"{container}\0{user}".encode(errors="replace")).hexdigest()[:12]


def entries_of(request: AdmissionRequest, now: datetime) -> dict[str, Entry]:
    """The ways in that a request opens, by session id."""
    user, groups, extra = request.user_info.username, request.user_info.groups, request.user_info.extra
    if request.sub_resource == "ephemeralcontainers":
        before, after = (
            msgspec.json.decode(pod, type=_DebuggedPod).spec.ephemeral_containers
            for pod in (request.old_object, request.object)
        )
        known = {container.name for container in before}
        return {
            # Without `command` the image's entrypoint runs, and `args` don't say what that is.
            debug_session_id(new.name, user): Entry(
                "debug", user, groups, new.name, new.command and new.command + new.args, now, extra
            )
            for new in after
            if new.name not in known
        }
    options = msgspec.json.decode(request.object, type=_Options)
    kind: Kind = "attach" if request.sub_resource == "attach" else "exec"
    return {secrets.token_hex(6): Entry(kind, user, groups, options.container, options.command, now, extra)}
