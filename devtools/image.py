"""Builds the project's Dockerfile with buildah, and pushes it to the cluster's registry."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from devtools import base_image, locks, milestones, registry, tools
from devtools.layout import CACHE, CHECKOUT, REGISTRY
from devtools.shell import DevError, run, say
from devtools.waits import wait_for

INPUTS = ["Dockerfile", "LICENSE", "deploy/argocd/plugin.yaml", "pyproject.toml", "requirements.txt"]
BUILD_REQUIREMENTS = ["hatchling", "editables"]
STORAGE = CACHE / "images"
# Its mounts stay in a namespace of its own, so a killed build leaves none behind.
_BUILDAH = [
    *("unshare", "--mount", "buildah"),
    *(f"--root={STORAGE}/layers", f"--runroot={STORAGE}/run", "--storage-driver=overlay"),
]
_LONGEST_STEP = 900  # seconds; pip is silent while it compiles
# Newer buildah would raise these, which fails without CAP_SYS_RESOURCE.
_LIMITS = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
# zstd takes half the CPU of gzip.
_PUSH = ["push", "--quiet", "--tls-verify=false", "--compression-format=zstd", "--compression-level=1"]


def download_wheels() -> Path:
    """The one step that needs the machine's network. The build itself needs none."""
    python = run("/usr/bin/python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()
    requirements = CHECKOUT / "requirements.txt"
    folder = CACHE / "wheels" / f"{python}-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}"
    with locks.only_one("wheels"):
        if not (folder / "complete").exists():
            say("downloading the image's Python packages")
            pip = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--only-binary=:all:",
                f"--python-version={python}",
            ]
            pinned = ["-r", str(requirements), "-c", str(CHECKOUT / "requirements-dev.txt")]
            run(*pip, "--dest", folder, *pinned, *BUILD_REQUIREMENTS)
            (folder / "complete").touch()
    return folder


def build(target: str = "podshed") -> str:
    """Return the reference of the working tree's image, whose tag is a hash of what went into it."""
    name = "podshed" if target == "podshed" else f"podshed-{target}"
    return _build_and_push(name, target, CHECKOUT / "src")


def build_earlier(source: Path) -> str:
    """An earlier release's source on today's libraries, which needs no download and one new layer."""
    return _build_and_push("podshed-earlier", "podshed", source)


def _build_and_push(name: str, target: str, source: Path) -> str:
    with locks.only_one("images"), tempfile.TemporaryDirectory() as folder:
        tagged = f"{name}:{_snapshot(Path(folder), source)}"
        reference = f"{REGISTRY}/{tagged}"
        if not registry.holds(reference):
            _build(target, Path(folder), f"localhost/{tagged}", os.environ["PATH"])
            _long_buildah("the push", *_PUSH, f"localhost/{tagged}", f"docker://{reference}")
        registry.copy(f"docker://{reference}", f"{REGISTRY}/{name}:latest")
    return reference


def build_ahead(path: str) -> None:
    """Leave build() only the push. This needs no cluster, just the PATH that has helm and kustomize."""
    with locks.only_one("images"), tempfile.TemporaryDirectory() as folder:
        _build("podshed", Path(folder), f"localhost/podshed:{_snapshot(Path(folder))}", path)


def _snapshot(context: Path, source: Path = CHECKOUT / "src") -> str:
    """Copy before hashing, so that the tag is true even if a file is saved during the build."""
    for name in INPUTS:
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, context / name)
    shutil.copytree(source, context / "src", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    digest = hashlib.sha256(base_image.version().encode())
    for file in sorted(path for path in context.rglob("*") if path.is_file()):
        digest.update(bytes(file.relative_to(context)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]


def _build(target: str, context: Path, tag: str, path: str) -> None:
    # Not for argocd: its tag doesn't tell which helm it holds.
    if target == "podshed" and _exists(tag):
        return
    programs = {
        "bin/busybox": tools.unpacked("busybox"),
        "usr/local/bin/helm": Path(shutil.which("helm", path=path) or "helm"),
        "usr/local/bin/kustomize": Path(shutil.which("kustomize", path=path) or "kustomize"),
    }

    def add_programs(root: Path) -> None:
        for name, source in programs.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / name)

    sizes = "-".join(str(source.stat().st_size) for source in programs.values())
    tools_image = _local_image(f"localhost/tools:{sizes}", add_programs)
    arguments = {
        "BASE_IMAGE": _local_image(f"localhost/base:{base_image.version()}", base_image.fill),
        "BUSYBOX_IMAGE": tools_image,
        "TOOLS_IMAGE": tools_image,
    }
    say(f"building the image ({target})")
    _long_buildah(
        "the image",
        *("bud", "--layers", "--isolation=chroot", "--pull-never", f"--target={target}", f"--tag={tag}"),
        *_LIMITS,
        f"--volume={download_wheels()}:{base_image.WHEELS}:ro",
        *(f"--build-arg={name}={value}" for name, value in arguments.items()),
        str(context),
    )


def _long_buildah(what: str, *arguments: str) -> None:
    """Run buildah for as long as it prints lines or moves data."""
    command = [*_BUILDAH, *arguments]
    with (
        tempfile.NamedTemporaryFile("w") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as buildah,
    ):
        output = Path(log.name).read_text

        def ended() -> bool:
            with suppress(subprocess.TimeoutExpired):
                buildah.wait(timeout=10)
            return buildah.returncode is not None

        def progress() -> list[str]:
            return [*milestones.in_reads(buildah.pid)(), *filter(None, output().splitlines())]

        try:
            wait_for(what, ended, _LONGEST_STEP, progress=progress)
        finally:
            buildah.terminate()
        if buildah.returncode:
            raise DevError(f"buildah failed at {what}:\n{output()[-4000:]}")


def _local_image(tag: str, fill: Callable[[Path], None]) -> str:
    if not _exists(tag):
        container = _buildah("from", "scratch").strip()
        with tempfile.TemporaryDirectory() as root:
            Path(root).chmod(0o755)
            fill(Path(root))
            _long_buildah(f"the files of {tag}", "copy", "--quiet", container, root, "/")
        _buildah("config", "--env", f"PATH={tools.SYSTEM_PATH}", container)
        _long_buildah(f"the layer of {tag}", "commit", "--quiet", "--rm", container, tag)
    return tag


def _exists(tag: str) -> bool:
    try:
        _buildah("inspect", "--type=image", tag)
    except DevError:
        return False
    return True


def _buildah(*arguments: str) -> str:
    return run(*_BUILDAH, *arguments)
