"""The `docker`, `git` and `helm` that Kustomize finds: scripts that hand a request to the render's process.

Kustomize runs one program at a time, so plain files carry each request and its answer.
"""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from podshed.functions.protocol.calls import Result
from podshed.render.context import Context

OWN_IMAGE = "render.podshed.invalid/"

Handler = Callable[[list[str], Path, bytes], bytes]
"""Takes a program's arguments, working folder and input, and returns its output."""

_ASK = r"""ask() {
  printf '%s\000' "$(pwd -P)" "$@" > "$post/request" && command -p cat > "$post/input" &&
  : > "$post/asked" && read -r _ < "$post/answered" && command -p cat "$post/output"
}"""
# A function could otherwise rewrite a kustomization after it has been checked.
_NO_WRITABLE_MOUNTS = r"""flag=
for word; do
  case "$flag $word" in
  "--mount "*\"*) echo "podshed: a function's mount may not hold a quote." >&2; exit 125 ;;
  "--mount "*,readonly) ;;
  "--mount "*bind*) echo "podshed: a function's mount must be read-only. Remove 'rw: true'." >&2; exit 125 ;;
  esac
  flag=$word
done"""
_DOCKER = f"""for image; do :; done
case "$image" in {OWN_IMAGE}*) ask docker "$image"; exit ;; esac
exec docker "$@" """
_GIT = """git "$@" || exit
case "$1" in checkout | submodule) ask git ;; esac"""
_HELM = 'ask helm "$@"'


def run_with_callbacks(
    command: list[str], variables: Mapping[str, str], handlers: Mapping[str, Handler], context: Context
) -> Result:
    # Outside the work folder, where no function's mount can reach.
    scripts, post = (Path(tempfile.mkdtemp(dir=context.scratch)) for _ in range(2))
    path = variables["PATH"]
    bodies = {"docker": f"{_NO_WRITABLE_MOUNTS if context.policy.confined else ''}\n{_DOCKER}", "helm": _HELM}
    if shutil.which("git", path=path):
        bodies["git"] = _GIT
    for name, body in bodies.items():
        head = f"#!/bin/sh\nPATH={shlex.quote(path)}\npost={shlex.quote(str(post))}"
        (scripts / name).write_bytes(os.fsencode(f"{head}\n{_ASK}\n{body}\n"))
        (scripts / name).chmod(0o755)
    os.mkfifo(post / "answered")
    with (post / "answered").open("r+b", buffering=0) as answered:

        def answer() -> None:
            if not (post / "asked").exists():
                return
            (post / "asked").unlink()
            folder, program, *arguments = os.fsdecode((post / "request").read_bytes()).split("\0")[:-1]
            output = handlers[program](arguments, Path(folder), (post / "input").read_bytes())
            (post / "output").write_bytes(output)
            answered.write(b"\n")

        variables = {**variables, "PATH": f"{scripts}{os.pathsep}{path}"}
        return context.programs.run_tool(command, variables, writes=[post], meanwhile=answer)
