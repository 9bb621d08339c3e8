"""Reading the keys that ask for a keystone or for `finish-with`."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from podshed.kube.objects import Container, Metadata, PodSpec
from podshed.marks.keys import FINISH_WITH_EXCEPT, FINISH_WITH_LABEL, KEYSTONE_LABEL

CODES_PREFIX = "keystone.podshed.dev/"

Codes: TypeAlias = Literal["any", "failure"] | frozenset[int]

_LONGEST_LIST = 2000  # characters; there is room for every code
_CODE = re.compile(r"[0-9]{1,3}")
HIGHEST_CODE = 255


@dataclass(frozen=True, slots=True)
class Keystone:
    container: Container
    codes: Codes
    is_init: bool

    @property
    def name(self) -> str:
        return self.container.name

    @property
    def is_sidecar(self) -> bool:
        return self.is_init and self.container.restart_policy == "Always"

    @property
    def plain_init(self) -> bool:
        """Exiting with 0 is what such a container is for."""
        return self.is_init and not self.is_sidecar

    def counts(self, exit_code: int, restart_policy: str) -> bool:
        if exit_code == 0 and self.plain_init:
            return False
        if isinstance(self.codes, frozenset):
            return exit_code in self.codes
        # A restart rule and OnFailure ask the kubelet to try again, and only a listed code overrules that.
        if any(rule.matches(exit_code) for rule in self.container.restart_policy_rules):
            return False
        if exit_code == 0:
            return self.codes == "any"
        # A container's own policy wins over the pod's, but a native sidecar's says nothing here.
        own = "" if self.is_sidecar else self.container.restart_policy
        return (own or restart_policy) != "OnFailure"

    def can_count(self, restart_policy: str) -> bool:
        candidates = self.codes if isinstance(self.codes, frozenset) else range(HIGHEST_CODE + 1)
        return any(self.counts(code, restart_policy) for code in candidates)


def parse_codes(text: str) -> Codes | None:
    """None if the text is not `any`, `failure` or a list such as `42,137`."""
    if len(text) > _LONGEST_LIST:
        return None
    word = text.strip().lower()
    if word == "any":
        return "any"
    if word == "failure":
        return "failure"
    parts = [part.strip() for part in word.split(",")]
    if all(_CODE.fullmatch(part) and int(part) <= HIGHEST_CODE for part in parts):
        return frozenset(map(int, parts))
    return None


def read_keystones(metadata: Metadata, spec: PodSpec) -> list[Keystone]:
    """The keystones that are asked for without a mistake. The label is the switch for all of them."""
    containers = by_name(spec)
    labelled = metadata.labels.get(KEYSTONE_LABEL)
    if labelled is None or labelled not in containers:
        return []
    return [
        Keystone(containers[name], codes, is_init=containers[name] in spec.init_containers)
        for name, text in ({labelled: "any"} | annotated(metadata)).items()
        if name in containers and (codes := parse_codes(text))
    ]


def read_worker(metadata: Metadata, spec: PodSpec) -> str | None:
    """The container that the pod finishes with, if that is asked for without a mistake."""
    name = metadata.labels.get(FINISH_WITH_LABEL)
    if spec.restart_policy != "Always" and any(container.name == name for container in spec.containers):
        return name
    return None


def excepted(metadata: Metadata) -> list[str]:
    """The containers that `finish-with` is asked to leave as they are."""
    return names_in(metadata, FINISH_WITH_EXCEPT)


def names_in(metadata: Metadata, annotation: str) -> list[str]:
    return metadata.annotations.get(annotation, "").replace(",", " ").split()


def by_name(spec: PodSpec) -> dict[str, Container]:
    """The containers that a key can name."""
    return {container.name: container for container in (*spec.containers, *spec.init_containers)}


def annotated(metadata: Metadata) -> dict[str, str]:
    return {
        key.removeprefix(CODES_PREFIX): text
        for key, text in metadata.annotations.items()
        if key.startswith(CODES_PREFIX)
    }
