"""Runs Helm, Kustomize and listed programs: bounded, and for an untrusted repository, confined."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import podshed
from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Result
from podshed.render import landlock
from podshed.render.policy import Policy
from podshed.yamltext.reader import MAX_BYTES

APPLICATION_VARIABLES = ("ARGOCD_APP_", "ARGOCD_ENV_", "KUBE_VERSION", "KUBE_API_VERSIONS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO")
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib64", "/dev/urandom", "/etc/ld.so.cache", "/etc/localtime"),
    *("/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/ssh", "/etc/gitconfig", "/etc/passwd"),
    *("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/services"),
)


def environment_for(policy: Policy, inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """Developers keep their logins. Somebody else's repository gets only what it takes to fetch."""
    variables = dict(inherited)
    if policy.confined:
        kept = ("PATH", "NO_PROXY", "no_proxy", *_PROXIES, *_CERTIFICATES)
        variables = {k: v for k, v in inherited.items() if k in kept or k.startswith(APPLICATION_VARIABLES)}
        variables["HOME"] = str(scratch / "home")
    # Git's `file` protocol reads any repository on this machine, and `?ref=--upload-pack=` runs a command.
    variables["GIT_ALLOW_PROTOCOL"] = "https:http:ssh" if policy.remote else "none"
    if not policy.remote:
        # Nothing can listen on port 0. This holds where the kernel can't block connections.
        variables |= dict.fromkeys(_PROXIES, "http://127.0.0.1:0") | {"NO_PROXY": "", "no_proxy": ""}
    return variables | {"GIT_TERMINAL_PROMPT": "0", "TMPDIR": str(scratch / "work")}


class _Sandbox(NamedTuple):
    readable: list[Path]
    writable: list[Path]


class Programs:
    def __init__(self, policy: Policy, scratch: Path, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self._policy = policy
        self._scratch = scratch

    def find(self, name: str) -> str:
        found = shutil.which(name, path=self.environment.get("PATH"))
        if found is None:
            raise PodshedError(f"{name} is not on PATH. Install it to run this step.")
        return str(Path(found).absolute())

    def run_listed(self, command: list[str], folder: Path, stdin: bytes) -> Result:
        """The operator chose this program, so it may read what it needs, such as a key."""
        return self._run(command, folder, self.environment, stdin, None)

    def run_reader(
        self, command: list[str], folder: Path, stdin: bytes, variables: Mapping[str, str], reads: list[Path]
    ) -> Result:
        """A listed program that opens whatever a repository tells it to. A policy keeps it to `reads`."""
        environment = {**self.environment, **variables}
        if not self._policy.confined:
            return self._run(command, folder, environment, stdin, None)
        own = Path(tempfile.mkdtemp(dir=self._scratch))
        environment |= {"HOME": str(own), "TMPDIR": str(own)}
        sandbox = _Sandbox([*self._readable(command[0], environment), *reads], [own])
        return self._run(command, folder, environment, stdin, sandbox)

    def run_tool(
        self,
        command: list[str],
        variables: Mapping[str, str] = {},
        *,
        writes: Sequence[Path] = (),
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Result:
        """`meanwhile` is called again and again while the tool runs. If it raises, the tool is ended."""
        environment = {**self.environment, **variables}
        home, sandbox = self._scratch / "home", None
        if self._policy.confined:
            readable = list(self._readable(command[0], environment))
            sandbox = _Sandbox(readable, [self._scratch / "work", home, *writes])
        return self._run(command, home, environment, b"", sandbox, meanwhile)

    def _readable(self, program: str, environment: Mapping[str, str]) -> Iterable[Path]:
        names = [*_SYSTEM, program, sys.prefix, sys.base_prefix, str(Path(podshed.__file__).parents[1])]
        names += environment.get("PATH", "").split(os.pathsep)
        names += [environment.get(name, "") for name in _CERTIFICATES]
        if git := shutil.which("git", path=environment.get("PATH")):
            names += [
                str(Path(git).resolve().parent.parent / part)
                for part in ("lib", "libexec", "share", "ssl", "etc/gitconfig")
            ]
        return (Path(name) for name in names if name.startswith("/") and name != "/")

    def _run(
        self,
        command: list[str],
        folder: Path,
        environment: Mapping[str, str],
        stdin: bytes,
        sandbox: _Sandbox | None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Result:
        # Files, because reading a pipe to its end would wait for any child that the program left behind.
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(stdin)
            given.seek(0)

            def start() -> subprocess.Popen[bytes]:
                if sandbox:
                    writable = [*sandbox.writable, Path(os.devnull)]
                    landlock.confine_thread(sandbox.readable, writable, network=self._policy.remote)
                return subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )

            # A thread of its own, because confinement can't be undone.
            with ThreadPoolExecutor(1) as thread:
                try:
                    process = thread.submit(start).result()
                except OSError as error:
                    raise PodshedError(f"can't run {command[0]}: {error.strerror}.") from None
            code = _wait(process, [out, err], Path(command[0]).name, meanwhile)
            return Result(code, _contents(out), _contents(err))


def _wait(
    process: subprocess.Popen[bytes], outputs: list[IO[bytes]], name: str, meanwhile: Callable[[], None]
) -> int:
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01)
            if any(_size(output) > MAX_BYTES for output in outputs):
                raise PodshedError(f"{name} printed more than {MAX_BYTES >> 20} MiB.")
            if process.returncode is not None:
                return process.returncode
            meanwhile()
    finally:
        with suppress(ProcessLookupError, PermissionError):  # Nobody is left in the group.
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _size(output: IO[bytes]) -> int:
    return os.fstat(output.fileno()).st_size


def _contents(output: IO[bytes]) -> bytes:
    """With no seek: a daemon that has left the group shares the offset, and would write over the start."""
    return os.pread(output.fileno(), min(_size(output), MAX_BYTES + 1), 0)
