"""What the user typed, checked before the cluster is asked. `--help` imports this, so it stays light."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from podshed.errors import PodshedError, UsageError
from podshed.inputs.times import parse_duration

DEFAULT_HOME = "podshed"
REASON_LENGTH = 500


class Connection(NamedTuple):
    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


class Choice(NamedTuple):
    """Which pods a command is about."""

    names: tuple[str, ...] = ()
    selector: str = ""
    image: str = ""
    all_namespaces: bool = False

    @property
    def is_everything(self) -> bool:
        return not (self.names or self.selector or self.image)


def choose(
    pods: Sequence[str],
    selector: str | None = None,
    image: str | None = None,
    *,
    all_namespaces: bool = False,
) -> Choice:
    # An unset shell variable must not widen the choice to every pod.
    for flag, value in (("--selector", selector), ("--image", image)):
        if value is not None and not value.strip():
            raise UsageError(f"{flag} is empty")
        if value is not None and pods:
            raise UsageError(f"give either a pod's name or {flag}, not both")
    if pods and all_namespaces:
        raise UsageError("a pod's name needs one namespace: use -n in place of -A")
    names = tuple(dict.fromkeys(map(_pod_name, pods)))
    return Choice(names, selector or "", (image or "").strip(), all_namespaces)


def _pod_name(text: str) -> str:
    kind, slash, name = text.rpartition("/")
    if not name or (slash and kind.lower() not in ("pod", "pods", "po")):
        raise UsageError(f"{text!r} is not a pod. Write NAME or pod/NAME.")
    return name


def read_span(text: str, flag: str = "--for") -> timedelta:
    try:
        span = parse_duration(text.strip(), flag)
    except PodshedError as error:
        raise UsageError(str(error)) from error
    if span < timedelta(seconds=1):
        raise UsageError(f"{flag} must be at least 1s")
    return span


def read_reason(text: str) -> str:
    reason = text.strip().encode(errors="replace").decode()  # an argument need not be UTF-8
    if not reason:
        raise UsageError("--reason is empty")
    if len(reason) > REASON_LENGTH:
        raise UsageError(f"--reason has {len(reason)} characters; the most is {REASON_LENGTH}")
    return reason
