"""Boots a guest's files with QEMU, and runs one command in them."""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from devtools import image, locks, tools
from devtools.shell import DevError, run, say
from devtools.vm.guest import WORKING_TREE, Guest, passed_on
from devtools.waits import wait_for

# By architecture: QEMU's package, its program, its machine type and that machine's serial port.
_PLATFORMS = {
    "amd64": ("qemu-system-x86", "qemu-system-x86_64", "q35", "ttyS0"),
    "arm64": ("qemu-system-arm", "qemu-system-aarch64", "virt,gic-version=max", "ttyAMA0"),
}
_KVM = ["-accel", "kvm", "-cpu", "host"]
_EMULATION = ["-accel", "tcg,thread=multi", "-cpu", "Nehalem"]
_KVM_PROBE_SECONDS = 15
_PORTS = "/dev/virtio-ports"
_UNIT = """\
[Unit]
After=multi-user.target
# An orderly shutdown would wait for whatever the command has left running.
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
# A login session, so that the command gets the cgroup and the limits that a person would.
User=root
PAMName=login
IgnoreSIGPIPE=no
ExecStart=/bin/sh /root/job.sh
ExecStartPost=/bin/sync
"""


def run_in_vm(release: str, command: list[str]) -> int:
    """Return the command's exit code. With no command, this gives a shell."""
    if not command and not sys.stdin.isatty():
        raise DevError("a shell needs a terminal. Give a command, as in ./dev vm ./dev demo")
    if tools.architecture() not in _PLATFORMS:
        raise DevError(f"./dev vm needs {' or '.join(_PLATFORMS)}, not {tools.architecture()}")
    package, program, *_ = _PLATFORMS[tools.architecture()]
    keyring = Path("/usr/share/keyrings/debian-archive-keyring.gpg")  # Ubuntu comes without
    with locks.only_one("tools"):
        programs = {package: program, "mmdebstrap": "mmdebstrap", "e2fsprogs": "mkfs.ext4"}
        tools.install_from_debian(programs, also=[] if keyring.exists() else [keyring.stem])
    guest = Guest(release)
    with locks.only_one(f"vm-{release}"):
        guest.prepare()
        _install_job(guest, command)
        kvm = can_virtualize(tools.architecture(), Path("/proc/cpuinfo").read_text()) and _kvm_works(guest)
        how = "with KVM" if kvm else "under emulation, as KVM doesn't work here. Expect a tenth of the speed"
        say(f"booting Debian {release} {how}")
        return _boot(guest, _KVM if kvm else _EMULATION, interactive=not command)


def job_script(command: list[str], ports: str = _PORTS, folder: str = WORKING_TREE) -> str:
    """What the guest runs. It writes "booted" to the status port, and then the exit code."""
    line = shlex.join(["env", *(f"{name}={value}" for name, value in passed_on().items()), *command])
    if command:
        # Through pipes, because a port can be opened only once, and a command may open /dev/stdout.
        job = f"""{{
            {{ {line} </dev/null 2>&1 >&3 3>&- 4>&-; echo $? >&4; }} | cat >{ports}/stderr
        }} 3>&1 | cat >{ports}/stdout"""
    else:
        columns, rows = os.get_terminal_size(sys.stdin.fileno())
        job = f"""stty cols {columns} rows {rows} </dev/hvc0
        TERM=xterm setsid --wait --ctty {line} bash --login <>/dev/hvc0 >&0 2>&0 4>&-; echo $? >&4"""
    return f"""
        until [ -e {ports}/status ] && [ -e {ports}/stdout ] && [ -e {ports}/stderr ]; do sleep 0.2; done
        exec 4>{ports}/status
        echo booted >&4
        cd {folder}
        {job}
    """


def _install_job(guest: Guest, command: list[str]) -> None:
    (guest.root / "root/job.sh").write_text(job_script(command))
    units = guest.root / "etc/systemd/system"
    (units / "job.service").write_text(_UNIT)
    if not (units / "serial-getty@hvc0.service").is_symlink():
        (units / "serial-getty@hvc0.service").symlink_to("/dev/null")  # it would take the shell's terminal
    (guest.root / "etc/fstab").write_text(
        f"/dev/vda / ext4 defaults 0 0\n/dev/vdb {image.STORAGE} ext4 defaults 0 0\n"
    )


def _qemu(guest: Guest, accelerator: list[str], kernel_options: str) -> list[str]:
    _, program, machine, serial_port = _PLATFORMS[tools.architecture()]
    return [
        *("setpriv", "--pdeathsig=KILL", program, "-machine", machine, *accelerator),
        *("-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{_console(guest)}"),
        *("-kernel", str(guest.boot_file("vmlinuz"))),
        *("-append", f"console={serial_port} panic=-1 mitigations=off {kernel_options}"),
    ]


def _console(guest: Guest) -> Path:
    return guest.folder / "console.log"


def can_virtualize(architecture: str, cpuinfo: str) -> bool:
    """Without VT-x or AMD-V, a /dev/kvm isn't meant for stock guests. Arm has no flag for its equivalent."""
    return architecture != "amd64" or not {"vmx", "svm"}.isdisjoint(cpuinfo.split())


def _kvm_works(guest: Guest) -> bool:
    """Some /dev/kvm opens, and yet can't run a stock kernel. So see one get as far as wanting its disk."""
    _console(guest).write_text("")
    try:
        subprocess.run(_qemu(guest, _KVM, ""), input=b"", capture_output=True, timeout=_KVM_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return "Unable to mount root" in _console(guest).read_text(errors="replace")


def _boot(guest: Guest, accelerator: list[str], *, interactive: bool) -> int:
    status = guest.folder / "status"
    status.write_text("")
    with ExitStack() as stack:
        disk = stack.enter_context(_system_disk(guest))
        layers = stack.enter_context(_layer_disk(guest))
        stdout, stderr = (stack.enter_context(_pipe_to(stream.buffer)) for stream in (sys.stdout, sys.stderr))
        command = [
            *_qemu(guest, accelerator, "root=/dev/vda rw systemd.wants=job.service"),
            *("-initrd", str(guest.boot_file("initrd.img"))),
            *("-smp", str(min(len(os.sched_getaffinity(0)), 8)), "-m", "6G", "-device", "virtio-serial"),
        ]
        for file in (f"/dev/fd/{disk}", layers):
            command += ["-drive", f"file={file},format=raw,if=virtio,cache=unsafe"]
        for port, file in (
            ("stdout", f"/dev/fd/{stdout}"),
            ("stderr", f"/dev/fd/{stderr}"),
            ("status", status),
        ):
            command += ["-chardev", f"file,id={port},path={file}"]
            command += ["-device", f"virtserialport,chardev={port},name={port}"]
        if interactive:
            command += ["-chardev", "stdio,id=shell,signal=off", "-device", "virtconsole,chardev=shell"]
        stdin = None if interactive else subprocess.DEVNULL
        qemu = stack.enter_context(subprocess.Popen(command, stdin=stdin, pass_fds=(disk, stdout, stderr)))
        stack.callback(qemu.terminate)
        wait_for(
            "the virtual machine to boot",
            lambda: status.read_text() or qemu.poll() is not None,
            progress=lambda: _console_lines(guest),
        )
        qemu.wait()
        match status.read_text().split():
            case ["booted", code]:
                return int(code)
        raise DevError(f"the virtual machine stopped before its command had ended. See {_console(guest)}.")


def _console_lines(guest: Guest) -> list[str]:
    lines = _console(guest).read_text(errors="replace").splitlines()
    return [line for line in lines if line.isprintable() and line.strip()]


@contextmanager
def _system_disk(guest: Guest) -> Iterator[int]:
    """A new disk with the guest's files. It has no name once made, so even a killed run frees it."""
    file = guest.folder / "system.img"
    file.unlink(missing_ok=True)
    run("mkfs.ext4", "-q", "-d", guest.root, file, "30G")
    with file.open("r+b") as disk:
        file.unlink()
        yield disk.fileno()


@contextmanager
def _layer_disk(guest: Guest) -> Iterator[Path]:
    """Keeps the image layers that the guest builds, which takes minutes under emulation."""
    kept, in_use = guest.folder / "layers.img", guest.folder / "layers.in-use"
    if kept.exists():
        kept.replace(in_use)
    else:
        in_use.unlink(missing_ok=True)
        run("mkfs.ext4", "-qF", in_use, "20G")
    yield in_use
    in_use.rename(kept)  # only after a shutdown, as a guest that was killed may leave half a layer


@contextmanager
def _pipe_to(stream: IO[bytes]) -> Iterator[int]:
    """QEMU opens its outputs by name, which would truncate a file that ours is redirected to."""
    source, sink = os.pipe()

    def copy() -> None:
        with os.fdopen(source, "rb", buffering=0) as pipe:
            while data := pipe.read(65536):
                stream.write(data)
                stream.flush()

    thread = threading.Thread(target=copy)
    thread.start()
    try:
        yield sink
    finally:
        os.close(sink)
        thread.join()
