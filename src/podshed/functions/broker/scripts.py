"""What busybox does inside a function's pod.

The container's own command only waits. The function is started by exec, which keeps its output out of the
node's logs. The exec's command is a constant, since it is audited; all that belongs to a call comes on stdin:

    pod:    its machine type, once it has been claimed
    broker: the length of a script, the script, stdin, the mounts, and a last line
    pod:    a line of exit code, OOM kills and sizes; then stdout, stderr and the writable mounts

The broker never closes stdin, so its end means that the broker has gone, and the pod stops at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from shlex import quote

from podshed.functions.broker.requests import COPIED_KINDS, MountRequest
from podshed.functions.protocol.calls import MAX_STREAM_BYTES

HOME = "/.podshed"
BUSYBOX = f"{HOME}/busybox"
# Where the init container sees whole claims. The function sees only its folder of each.
CLAIMS = "/.podshed-claims"
UNWRITABLE_CACHE = 73  # EX_CANTCREAT
LAST_LINE = b"end\n"
# The kubelet sets these even with enableServiceLinks off.
SERVICE_VARIABLES = (
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "KUBERNETES_SERVICE_PORT_HTTPS",
    "KUBERNETES_PORT",
    "KUBERNETES_PORT_443_TCP",
    "KUBERNETES_PORT_443_TCP_ADDR",
    "KUBERNETES_PORT_443_TCP_PORT",
    "KUBERNETES_PORT_443_TCP_PROTO",
)
_SHELL_VARIABLES = ("PWD", "OLDPWD", "SHLVL", "_")
_BLOCK = 65536
_DD = f"{BUSYBOX} dd status=none iflag=fullblock"

# What a function leaves behind may hold its streams open, from any session but this script's or process 1's.
_KILL_THE_REST = """podshed_look() {
      read -r podshed_line <$1/stat; set -- ${podshed_line##*) }; podshed_state=$1 podshed_session=$4
    }
    podshed_look /proc/self; podshed_ours=$podshed_session
    podshed_look /proc/1; podshed_first=$podshed_session
    podshed_again=yes
    while [ $podshed_again ]; do
      podshed_again=
      for podshed_process in /proc/[0-9]*; do
        podshed_line=; podshed_look $podshed_process
        case $podshed_session in "$podshed_ours" | "$podshed_first") continue ;; esac
        kill -9 ${podshed_process#/proc/}
        [ $? = 0 -a "$podshed_state" != Z -o ! -e $podshed_process ] && podshed_again=yes
      done
    done"""

# mkdir succeeds only once, so a pod can't serve two calls.
CLAIM = (
    BUSYBOX,
    "sh",
    "-c",
    f"{BUSYBOX} mkdir {HOME}/claimed && {BUSYBOX} uname -m && "
    f"read podshed_size && {_DD} bs=$podshed_size count=1 of={HOME}/call && . {HOME}/call; kill 1",
)


def install(mount_kinds: Sequence[str], caches: Sequence[tuple[str, str]]) -> list[str]:
    """The init container's command. A mount must exist before the kubelet can bind it to its target."""
    steps = [f"busybox cp /proc/self/exe {BUSYBOX}"]
    for number, kind in enumerate(mount_kinds):
        if kind in COPIED_KINDS:
            steps.append(f"{BUSYBOX} {'touch' if kind == 'file' else 'mkdir'} {HOME}/{mount_name(number)}")
    for claim, path in caches:
        # Left to the kubelet, the folder would be root's.
        folder = quote(f"{CLAIMS}/{claim}/{path}")
        steps.append(f"{{ (umask 0; {BUSYBOX} mkdir -p {folder}) || exit {UNWRITABLE_CACHE}; }}")
    return ["busybox", "sh", "-c", " && ".join(steps)]


def wait(idle_seconds: int) -> list[str]:
    """The container's command. A pod that nobody claims stops by itself, in case its broker was killed."""
    script = (
        f"trap 'exit 0' TERM; {BUSYBOX} sleep {idle_seconds} & wait; "
        f"{BUSYBOX} mkdir {HOME}/claimed 2>/dev/null && exit 0; {BUSYBOX} sleep 2147483647 & wait"
    )
    return [BUSYBOX, "sh", "-c", script]


def mount_name(number: int) -> str:
    return f"mount-{number}"


def call(
    command: Sequence[str], env: Mapping[str, str], mounts: Sequence[MountRequest], sizes: Sequence[int]
) -> bytes:
    """The start of CLAIM's stdin. `sizes` are of the function's input and of each bind mount."""
    binds = [(f"{HOME}/{mount_name(n)}", mount) for n, mount in enumerate(mounts) if mount.is_copy]
    uploads = [f"{HOME}/stdin", *(_as_sent(path, mount) for path, mount in binds)]
    lines = [
        *(_receive(path, size) for path, size in zip(uploads, sizes, strict=True)),
        'read podshed_line && [ "$podshed_line" = end ] || return',
        "exec 3<&0 </dev/null",
        "{ read podshed_line <&3; kill 1; } &",
        "exec 3<&-",
        *(_unpack(path, mount) for path, mount in binds),
        _run(command, env),
        _report([(path, mount) for path, mount in binds if mount.writable]),
        "wait",
    ]
    script = "\n".join(lines).encode("utf-8", "surrogateescape")
    return b"%d\n%b" % (len(script), script)


def _as_sent(path: str, mount: MountRequest) -> str:
    return path if mount.kind == "file" else f"{path}.tar"


def _receive(path: str, size: int) -> str:
    # Unlike `head -c`, dd never reads past what it was asked for.
    return f"{_DD},count_bytes bs={_BLOCK} count={size} >{path} || return"


def _unpack(path: str, mount: MountRequest) -> str:
    if mount.kind == "file":
        return f"{BUSYBOX} chmod {755 if mount.executable else 644} {path} || return"
    return f"{BUSYBOX} tar -xof {path}.tar -C {path} || return"


def _words(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def _run(command: Sequence[str], env: Mapping[str, str]) -> str:
    """The streams are pipes, as under Docker: a file would be truncated by every `>/dev/stderr`."""
    keep = f"{_DD} bs={_BLOCK} count={MAX_STREAM_BYTES // _BLOCK + 1}"
    return f"""
{BUSYBOX} cat {HOME}/stdin 2>/dev/null | {{
  {{
    (
      exec 2>&4 4>&-
      {_start(command, env)}
    )
    echo $? >{HOME}/code
    {{ {_KILL_THE_REST}; }} 2>/dev/null
  }} | {keep} of={HOME}/stdout && : >{HOME}/kept
}} 4>&1 | {keep} of={HOME}/stderr && [ -e {HOME}/kept ] || return
"""


def _start(command: Sequence[str], env: Mapping[str, str]) -> str:
    program, *arguments = command
    unset = [word for name in (*SERVICE_VARIABLES, *_SHELL_VARIABLES) for word in ("-u", name)]
    assignments = [f"{name}={value}" for name, value in env.items()]
    # A session of its own lets what the function leaves behind be killed, as Docker would.
    launcher = f"exec {_words([BUSYBOX, 'env', *unset, '--', *assignments, BUSYBOX, 'setsid', '--'])}"
    if "/" in program:
        return f"{launcher} {_words(command)}"
    # Left to search for itself, busybox may prefer its own `sed` or `sh` to the image's.
    path = quote(env["PATH"]) if "PATH" in env else "$PATH"
    missing = quote(f"podshed: {program}: executable file not found in $PATH")
    return f"""podshed_path={path}; IFS=:; set -f
      for podshed_folder in $podshed_path; do
        podshed_program=${{podshed_folder:-.}}/{quote(program)}
        [ -f "$podshed_program" ] && [ -x "$podshed_program" ] &&
          {launcher} "$podshed_program" {_words(arguments)}
      done
      echo {missing} >&2; exit 127"""


def _report(writable: Sequence[tuple[str, MountRequest]]) -> str:
    """Under cgroup v1 only one process dies of OOM, and the rest of the function may go on to exit 0."""
    repack = "".join(
        f"{BUSYBOX} tar -cf {path}.tar -C {path} . || return; " for path, m in writable if m.kind == "folder"
    )
    changed = " ".join(_as_sent(path, mount) for path, mount in writable)
    return f"""
read podshed_code <{HOME}/code || return
podshed_kills=0
for podshed_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
  [ -r $podshed_file ] && while read podshed_key podshed_line; do
    [ "$podshed_key" = oom_kill ] && podshed_kills=$podshed_line
  done <$podshed_file
done
set -- {HOME}/stdout {HOME}/stderr
if [ $podshed_code = 0 ]; then {repack}set -- "$@" {changed}; fi
echo $podshed_code $podshed_kills $({BUSYBOX} stat -c %s "$@")
{BUSYBOX} cat "$@" || return
"""
