"""Helpers that are known to do their work once and exit, so that `finish-with` leaves them as they are.

A wrong yes would keep the pod from ending. So a flag inside a shell's script, which may go on, doesn't count.
"""

import base64
import re

import msgspec

from podshed.kube.objects import Fields, Json

# What the container's image or command is called, and the flag that makes that program exit.
_FLAGS = {
    "vault": "exit-after-auth",
    "bao": "exit-after-auth",
    "consul-template": "once",
    "git-sync": "one-time",
}
_GIT_SYNC = ("GITSYNC_ONE_TIME", "GIT_SYNC_ONE_TIME")


class _Variable(Fields, frozen=True):
    name: str
    value: str = ""


class _Container(Fields, frozen=True):
    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()


class _AgentConfig(msgspec.Struct):
    exit_after_auth: bool = False


def is_one_shot(manifest: Json) -> bool:
    container = msgspec.convert(manifest, _Container)
    program = (container.command or (container.image,))[0].rpartition("/")[2]
    words = (*container.command, *container.args)
    env = {variable.name: variable.value for variable in container.env}
    for name, flag in _FLAGS.items():
        if name in program and any(re.fullmatch(rf"--?{flag}(=true)?", word) for word in words):
            return True
    if "git-sync" in program and any(env.get(name) == "true" for name in _GIT_SYNC):
        return True
    # Vault's injector hands the agent its whole config in a variable.
    return container.name == "vault-agent" and _exits_after_auth(env.get("VAULT_CONFIG", ""))


def _exits_after_auth(encoded: str) -> bool:
    try:
        return msgspec.json.decode(base64.b64decode(encoded), type=_AgentConfig).exit_after_auth
    except ValueError:
        return False
