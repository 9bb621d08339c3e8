"""The virtual machine's files: a stock Debian, a copy of the working tree, and what ./dev downloads."""

import os
import shutil
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from devtools import tools
from devtools.layout import CACHE, CHECKOUT
from devtools.shell import DevError, run, say

RELEASES = {"12": "bookworm", "13": "trixie"}
DEFAULT_RELEASE = "12"
WORKING_TREE = "/root/podshed"
# What ./dev needs beyond these, it has to install itself, as on a user's machine.
_PACKAGES = ["ca-certificates", "dbus", "kmod", "libpam-systemd", "procps", "python3", "sudo", "systemd-sysv"]
_CA_VARIABLES = ["SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"]
# $1 is the root, and $2 is conda-forge's package cache, which the two systems share.
_IN_CHROOT = f"""
    mkdir -p "$1$2" "$2"
    mount --bind "$2" "$1$2"
    mount --rbind /dev "$1/dev"
    mount -t proc proc "$1/proc"
    exec chroot "$1" {WORKING_TREE}/dev fetch
"""


@dataclass(frozen=True)
class Guest:
    release: str

    @property
    def folder(self) -> Path:
        return CACHE / "vm" / f"debian-{self.release}"

    @property
    def root(self) -> Path:
        return self.folder / "root"

    def boot_file(self, name: str) -> Path:
        return max((self.root / "boot").glob(f"{name}-*"))

    def prepare(self) -> None:
        if not (self.folder / "installed").exists():
            self._install_debian()
        self._copy_working_tree()
        self._fetch()

    def _install_debian(self) -> None:
        say(f"installing Debian {self.release} for the virtual machine")
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        packages = ",".join([*_PACKAGES, "udev", f"linux-image-{tools.architecture()}"])
        install = ["mmdebstrap", "--variant=apt", f"--include={packages}", RELEASES[self.release]]
        run(*_contained(), *install, self.root, *_mirrors()[:1])
        (self.root / "etc/hostname").write_text("vm\n")
        (self.folder / "installed").touch()

    def _copy_working_tree(self) -> None:
        copy = self.root / WORKING_TREE.lstrip("/")
        kept = self.folder / "venv"  # made by the guest's own Python
        if (copy / ".venv").exists():
            (copy / ".venv").rename(kept)
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(CHECKOUT, copy, symlinks=True, ignore=shutil.ignore_patterns(".venv", ".*_cache"))
        if kept.exists():
            kept.rename(copy / ".venv")

    def _fetch(self) -> None:
        """Run ./dev fetch in the guest's files before they boot, with this machine's network and speed."""
        for name in ("etc/resolv.conf", "etc/hosts"):
            (self.root / name).unlink(missing_ok=True)
            shutil.copy(f"/{name}", self.root / name)
        variables = {"PATH": tools.SYSTEM_PATH, "HOME": "/root", **passed_on()}
        for name, value in os.environ.items():
            if name.lower().endswith("_proxy") or name == "PIP_INDEX_URL":
                variables[name] = value
        if trusted := ssl.get_default_verify_paths().cafile:
            shutil.copy(trusted, self.root / "run/host-ca.crt")
            variables |= dict.fromkeys(_CA_VARIABLES, "/run/host-ca.crt")
        command = [*_contained(), "sh", "-ec", _IN_CHROOT, "sh", str(self.root), str(CACHE / "conda")]
        if subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stdout=2).returncode:
            raise DevError(
                f"./dev fetch failed in Debian {self.release}. To start anew, remove {self.folder}"
            )
        (self.root / "etc/resolv.conf").write_text("")
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost vm\n")


def passed_on() -> dict[str, str]:
    """The caller's choice of versions, which holds in the guest too."""
    names = ("DEV_KUBERNETES", "DEV_HELM", "DEV_ARGOCD")
    return {name: os.environ[name] for name in names if name in os.environ}


def _contained() -> list[str]:
    """Whatever this starts or mounts ends with it, and it ends with ./dev."""
    return ["setpriv", "--pdeathsig=KILL", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def _mirrors() -> list[str]:
    """Where apt gets Debian from. Ubuntu's apt doesn't, and mmdebstrap then takes its default."""
    listing = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    return [address for address in listing.split() if address.startswith("http")]
