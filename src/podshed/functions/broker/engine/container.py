"""One call in one container.

Mounts are copied in and out, as for a pod, so the engine may be on another machine and no file of the
caller's changes owner. Nothing can be copied into a read-only mount, so a second container, which never
starts, has the same volumes for writing.
"""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from podshed.errors import PodshedError
from podshed.functions.broker import podspec
from podshed.functions.broker.engine import archives, flags
from podshed.functions.broker.engine.client import Engine, EngineFailed
from podshed.functions.broker.plan import Plan
from podshed.functions.broker.scripts import HOME, mount_name
from podshed.functions.broker.settings import Settings
from podshed.functions.protocol.calls import Result

# An engine fails alike whatever keeps a container from starting, but a shell's codes tell these apart.
_START_FAILURES = {
    b"executable file not found": 127,
    b"no such file or directory": 127,
    b"not found in $path": 127,
    b"permission denied": 126,
    b"is a directory": 126,
}
# When a function leaves input unread, podman drops the end of the attached output and still exits 0.
# Its log is whole. This kind of log is a file that goes with the container.
_WHOLE_LOG = ("--log-driver=k8s-file", "--log-opt=max-size=16gb")


class _State(msgspec.Struct, rename="pascal"):
    status: str
    exit_code: int
    oom_killed: bool = msgspec.field(default=False, name="OOMKilled")


class Container:
    def __init__(self, engine: Engine, plan: Plan, image_id: str, settings: Settings) -> None:
        self._engine, self._plan, self._image, self._settings = engine, plan, image_id, settings
        self._name = f"podshed-{podspec.pod_name(plan.shape, secrets.token_hex(5))}"
        self._loader = f"{self._name}-loader"
        self._volumes = flags.volume_names(self._name, plan.shape)
        self._owner = plan.shape.user, plan.shape.group
        self._copies = {number: mount for number, mount in enumerate(plan.call.mounts) if mount.is_copy}

    async def run(self, stdin: bytes, uploads: Sequence[bytes]) -> tuple[Result, list[bytes]]:
        """Takes what is in each bind mount. If the function succeeds, returns that of each writable one."""
        containers = [self._name, self._loader] if self._volumes else [self._name]
        single_use = [name for number, name in self._volumes.items() if number in self._copies]
        async with self._engine.lease(containers, single_use) as lease:
            if self._volumes:
                await self._create_loader(lease)
            await self._create(lease)
            for number, data in zip(self._copies, uploads, strict=True):
                await self._copy_in(number, data)
            result = await self._start(stdin)
            changed = [number for number, mount in self._copies.items() if mount.writable and not result.code]
            return result, [await self._copy_out(number) for number in changed]

    async def _create_loader(self, lease: int) -> None:
        mounts = [f"--volume={name}:{HOME}/{mount_name(number)}" for number, name in self._volumes.items()]
        identity = flags.identity(self._loader, self._plan.shape)
        await self._engine.create(
            lease, [*identity, *mounts, "--network=none", "--entrypoint=none", self._image], os.environ
        )
        if not self._engine.serves_podman:  # Docker's volumes are root's
            await self._copy(
                archives.of_folders(map(mount_name, self._volumes), self._owner), self._loader, HOME
            )

    async def _create(self, lease: int) -> None:
        shape, is_podman = self._plan.shape, self._engine.is_podman
        (program, *arguments), env = await self._plan.launch(machine="")
        hidden = {variable.name for variable in self._plan.call.env if variable.bare}
        variables = flags.variables(env, hidden, os.environ, is_podman=is_podman)
        # podman reads an entrypoint as JSON if it can.
        entrypoint = msgspec.json.encode([program]).decode() if is_podman else program
        with tempfile.NamedTemporaryFile(dir=self._engine.folder, buffering=0) as file:
            file.write(variables.file.encode())
            options = [
                *flags.identity(self._name, shape),
                *flags.confinement(shape, self._settings, is_podman=is_podman),
                *flags.mounts(shape, self._volumes, is_podman=is_podman),
                *variables.flags,
                f"--env-file={file.name}",
                f"--entrypoint={entrypoint}",
                "--interactive",
                *(_WHOLE_LOG if self._engine.serves_podman else ["--log-driver=none"]),
            ]
            await self._engine.create(lease, [*options, self._image, *arguments], variables.client_env)

    async def _copy_in(self, number: int, data: bytes) -> None:
        mount = self._copies[number]
        if mount.kind == "folder":
            await self._copy(
                archives.owned_by(data, self._owner), self._loader, f"{HOME}/{mount_name(number)}"
            )
        else:  # a volume can't be one file; as root's, the function can't write to it
            mode, owner = 0o755 if mount.executable else 0o644, self._owner if mount.writable else (0, 0)
            await self._copy(archives.of_file(mount.target[1:], data, mode, owner), self._name, "/")

    async def _copy(self, archive: bytes, container: str, folder: str) -> None:
        await self._engine.output("cp", "--archive=false", "-", f"{container}:{folder}", stdin=archive)

    async def _copy_out(self, number: int) -> bytes:
        if (mount := self._copies[number]).kind == "folder":
            source = f"{self._loader}:{HOME}/{mount_name(number)}"
            return archives.folder_in(await self._engine.output("cp", source, "-"))
        copy = "cp", f"{self._name}:{mount.target}", "-"
        # podman unmounts a container some time after its end, even under a copy. It does so only once.
        with suppress(EngineFailed, archives.CutShort):
            return archives.file_in(await self._engine.output(*copy))
        return archives.file_in(await self._engine.output(*copy))

    async def _start(self, stdin: bytes) -> Result:
        engine = self._engine
        with tempfile.TemporaryDirectory(dir=engine.folder) as name:
            # podman looks for its detach keys in any input, and may note an OOM kill in its folder.
            keys, cwd = (["--detach-keys="], Path(name)) if engine.is_podman else ([], None)
            result = await engine.run(
                "start", "--attach", "--interactive", *keys, self._name, stdin=stdin, cwd=cwd
            )
            was_killed = Path(name, "oom").exists()
        state = await self._state()
        if was_killed or state.oom_killed:
            raise PodshedError(podspec.out_of_memory(self._settings.memory))
        has_ended = state.status in ("exited", "stopped")
        if has_ended and engine.serves_podman:
            log = await engine.run("logs", self._name)
            if log.code:
                raise engine.failure("logs", log.stderr)
            if not log.stdout.startswith(result.stdout):
                raise PodshedError("its result didn't arrive whole: podman's log differs from its output")
            return log._replace(code=state.exit_code)
        if has_ended and state.exit_code == result.code:
            return result
        if state.status in ("created", "configured") and b"exec" in (said := result.stderr.lower()):
            for words, code in _START_FAILURES.items():
                if words in said:
                    return Result(code, b"", result.stderr)
        raise engine.failure("start", result.stderr)

    async def _state(self) -> _State:
        answer = await self._engine.output("container", "inspect", "--format={{json .State}}", self._name)
        try:
            return msgspec.json.decode(answer, type=_State)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise PodshedError(
                f"can't read what {self._engine.name} says of its container: {error}"
            ) from error
