"""Runs Helm, Kustomize and listed programs: bounded, and for an untrusted repository, confined."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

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

    def run_tool(self, command: list[str], variables: Mapping[str, str] = {}) -> Result:
        environment = {**self.environment, **variables}
        readable = list(self._readable(command[0], environment)) if self._policy.confined else None
        return self._run(command, self._scratch / "home", environment, b"", readable)

    def _readable(self, program: str, environment: Mapping[str, str]) -> Iterable[Path]:
        names = [*_SYSTEM, program, sys.prefix, sys.base_prefix, str(Path(podshed.__file__).parents[1])]
        names += environment.get("PATH", "").split(os.pathsep)
        names += [environment.get(name, "") for name in _CERTIFICATES]
        names += [word for command in self._policy.programs.values() for word in command]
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
        readable: list[Path] | None,
    ) -> Result:
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(stdin)
            given.seek(0)

            def start() -> subprocess.Popen[bytes]:
                if readable is not None:
                    writable = [self._scratch / "work", self._scratch / "home", Path(os.devnull)]
                    landlock.confine_thread(readable, writable, network=self._policy.remote)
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
            code = _wait(process, [out.fileno(), err.fileno()], Path(command[0]).name)
            out.seek(0)
            err.seek(0)
            return Result(code, out.read(MAX_BYTES + 1), err.read(MAX_BYTES))


def _wait(process: subprocess.Popen[bytes], outputs: list[int], name: str) -> int:
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
            if any(os.fstat(output).st_size > MAX_BYTES for output in outputs):
                raise PodshedError(f"{name} printed more than {MAX_BYTES >> 20} MiB.")
            if process.returncode is not None:
                return process.returncode
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
