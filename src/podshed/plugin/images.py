"""Whether a pod runs an image."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from podshed.errors import PodshedError, UsageError
from podshed.kube.objects import Pod
from podshed.oci.references import Reference, matches, parse_reference

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")


def image_test(wanted: str) -> Callable[[Pod], bool]:
    """A digest names content, so it matches under any name. A tag is matched against the pod's spec."""
    digest = wanted.rpartition("@")[2]
    if _DIGEST.fullmatch(digest):
        return lambda pod: digest in _digests(pod)
    if "@" in wanted or fnmatchcase(wanted, "sha???:*"):
        raise UsageError("--image: give the whole digest, as sha256: and 64 hexadecimal digits")
    if ":" not in wanted.rpartition("/")[2]:
        raise UsageError(f"--image needs a tag or a digest. For every tag, write '{wanted}:*'.")
    try:
        parse_reference(wanted.replace("*", "0"))
    except PodshedError:
        raise UsageError(f"--image: {wanted[:200]!r} is not an image, such as nginx:1.27") from None
    return lambda pod: any(matches(reference, [wanted]) for reference in _references(pod))


def _images(pod: Pod) -> list[str]:
    return [container.image for container in (*pod.spec.init_containers, *pod.spec.containers)]


def _digests(pod: Pod) -> set[str]:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    names = (*_images(pod), *(status.image_id for status in statuses))
    return {name.rpartition("@")[2].rpartition("//")[2] for name in names}


def _references(pod: Pod) -> Iterator[Reference]:
    for image in _images(pod):
        name = image.partition("@")[0]
        has_tag = ":" in name.rpartition("/")[2]
        with suppress(PodshedError):  # the API server takes any text as an image
            yield parse_reference(name if has_tag else image)
