"""What a caller asks of a broker, and what it gets back."""

from typing import NamedTuple

from podshed.errors import PodshedError

MAX_STREAM_BYTES = 128 * 2**20
# kustomize and kpt give these to every function, and those built on the TypeScript SDK depend on them.
USUAL_VARIABLES = (("LOG_TO_STDERR", "true"), ("STRUCTURED_RESULTS", "true"))


class CallFailed(PodshedError):
    """With Docker's exit code for a failure of its own, as opposed to the function's."""

    exit_code = 125


class Mount(NamedTuple):
    source: str | None
    """A file or folder of the caller's, or None for a tmpfs."""
    target: str
    writable: bool = False
    volume: str | None = None
    """The name of a cache that the operator grants. It has no `source`."""


class Call(NamedTuple):
    image: str
    env: tuple[tuple[str, str | None], ...] = ()
    """A value of None is a bare `-e NAME`: the broker's secret of that name, else the caller's variable."""
    mounts: tuple[Mount, ...] = ()
    network: bool | None = False
    """None takes the network if the broker allows it."""
    user: str | None = "nobody"
    """None leaves the choice to the image."""
    entrypoint: str | None = None
    args: tuple[str, ...] = ()
    workdir: str | None = None
    pull: str = "missing"


class Result(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


class Caller(NamedTuple):
    """Where calls go, and on what terms. None of it may come from a repository's author."""

    socket: str
    project: str | None = None
    deadline: float | None = None
    """As `time.time()` counts."""
    mount_root: str | None = None
    """Narrows the broker's mount roots to one folder, such as the repository being rendered."""
