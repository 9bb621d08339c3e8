"""Makes the Dockerfile's base images from this machine's own Debian packages, so a build pulls nothing."""

import hashlib
import re
import shutil
from pathlib import Path

from devtools.shell import DevError, run, say

PACKAGES = ["base-passwd", "coreutils", "dash", "git", "libc-bin", "python3-venv"]
# Needed only to install or document the others.
LEFT_OUT = {"debconf", "dpkg", "git-man", "liberror-perl", "perl", "perl-base", "python3-lib2to3"}
UNWANTED_FOLDERS = re.compile(r"/usr/share/(doc|man|info|locale|lintian)/|/usr/lib/[^/]+/gconv/")
WHEELS = "/run/wheels"


def version() -> str:
    """Changes when the image would."""
    packages = run("dpkg-query", "--show", *PACKAGES)
    return hashlib.sha256(packages.encode() + Path(__file__).read_bytes()).hexdigest()[:12]


def fill(root: Path) -> None:
    """Lay out a small Debian with Python and git under root. Like python:slim, it has no bytecode."""
    say("making the base image")
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for line in run("dpkg-query", "--listfiles", *_with_dependencies(PACKAGES)).splitlines():
        source, target = Path(line), root / line.lstrip("/")
        is_file = line.startswith("/") and source.is_file()
        if is_file and not UNWANTED_FOLDERS.match(line) and not (target.exists() or target.is_symlink()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/pip.conf").write_text(f"[global]\nno-index = true\nfind-links = {WHEELS}\n")
    # Debian joins these when it installs them, and its newer pip doesn't start without the result.
    authorities = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    (root / "etc/ssl/certs").mkdir(parents=True, exist_ok=True)
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(b"".join(map(Path.read_bytes, authorities)))


def _with_dependencies(wanted: list[str]) -> list[str]:
    listing = run(
        "dpkg-query", "--show", "--showformat=${db:Status-Status}|${Package}|${Pre-Depends},${Depends}\\n"
    )
    rows = (line.split("|", 2) for line in listing.splitlines())
    needs = {name: depends for status, name, depends in rows if status == "installed"}
    if missing := set(wanted) - set(needs):
        raise DevError(f"the base image needs Debian's {', '.join(sorted(missing))}")
    found: set[str] = set()
    queue = list(wanted)
    while queue:
        name = queue.pop()
        if name in needs and name not in found | LEFT_OUT:
            found.add(name)
            queue += re.findall(r"(?:^|[,|])\s*([a-z0-9.+-]+)", needs[name])
    architectures = run("dpkg-query", "--show", "--showformat=${binary:Package} ${Architecture}\\n", *found)
    native = (run("dpkg", "--print-architecture").strip(), "all")
    return sorted(row.split()[0] for row in architectures.splitlines() if row.split()[1] in native)
