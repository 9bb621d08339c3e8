"""Makes small images from files and pushes them to the cluster's registry."""

import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from devtools import tools
from devtools.layout import REGISTRY
from devtools.shell import DevError, run

# A path is copied from this machine, a PurePosixPath is a link's target, None is a folder anyone may write.
Content = str | bytes | Path | PurePosixPath | None


def busybox_files() -> dict[str, Content]:
    busybox = tools.unpacked("busybox")
    links = {f"bin/{applet}": PurePosixPath("busybox") for applet in run(busybox, "--list").split()}
    return {**links, "bin/busybox": busybox, "tmp": None}


def push(name: str, files: Mapping[str, Content], config: Mapping[str, object]) -> str:
    """Push a one-layer image, and return its full reference. Every file is executable."""
    reference = f"{REGISTRY}/{name if ':' in name else name + ':latest'}"
    layer = _tar(files)
    description = {
        "architecture": tools.architecture(),
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    image: dict[str, Content] = {
        "layer.tar": layer,
        "config.json": json.dumps(description),
        "manifest.json": json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]),
    }
    with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
        archive.write(_tar(image))
        archive.flush()
        copy(f"docker-archive:{archive.name}", reference)
    return reference


def copy(source: str, reference: str) -> None:
    plain_http = ["--src-tls-verify=false", "--dest-tls-verify=false"]
    run("skopeo", "copy", "--quiet", *plain_http, source, f"docker://{reference}")


def holds(reference: str) -> bool:
    try:
        run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{reference}")
    except DevError:
        return False
    return True


def _tar(files: Mapping[str, Content]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.mode = 0o755
            if isinstance(content, Path) and content.is_dir():
                tar.add(content, entry.name)
            elif content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
                tar.addfile(entry)
            elif isinstance(content, Path | str | bytes):
                data = content.read_bytes() if isinstance(content, Path) else content
                data = data.encode() if isinstance(data, str) else data
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
            else:
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                tar.addfile(entry)
    return buffer.getvalue()
