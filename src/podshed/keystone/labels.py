"""Reading the keys that ask for a keystone or for `finish-with`, and saying what is wrong with them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from podshed.errors import printable
from podshed.kube.objects import Metadata, PodSpec, RestartRule
from podshed.marks.keys import FINISH_WITH_EXCEPT, FINISH_WITH_LABEL, KEYSTONE_LABEL

CODES_PREFIX = "keystone.podshed.dev/"

Codes: TypeAlias = Literal["any", "failure"] | frozenset[int]

_LONGEST_LIST = 2000  # characters; there is room for every code
_CODE = re.compile(r"[0-9]{1,3}")
_HIGHEST_CODE = 255
_QUOTED_LENGTH = 63


@dataclass(frozen=True, slots=True)
class Keystone:
    container: str
    codes: Codes
    # Exiting with 0 is what a plain init container is for.
    plain_init: bool = False
    own_policy: str = ""
    """The container's `restartPolicy`, which wins over the pod's. A native sidecar's says nothing here."""
    rules: tuple[RestartRule, ...] = ()

    def counts(self, exit_code: int, restart_policy: str) -> bool:
        if exit_code == 0 and self.plain_init:
            return False
        if isinstance(self.codes, frozenset):
            return exit_code in self.codes
        # A restart rule and OnFailure ask the kubelet to try again, and only a listed code overrules that.
        if any(rule.matches(exit_code) for rule in self.rules):
            return False
        if exit_code == 0:
            return self.codes == "any"
        return (self.own_policy or restart_policy) != "OnFailure"

    def can_count(self, restart_policy: str) -> bool:
        candidates = self.codes if isinstance(self.codes, frozenset) else range(_HIGHEST_CODE + 1)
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
    if all(_CODE.fullmatch(part) and int(part) <= _HIGHEST_CODE for part in parts):
        return frozenset(map(int, parts))
    return None


def read_keystones(metadata: Metadata, spec: PodSpec) -> list[Keystone]:
    """The keystones that are asked for without a mistake. The label is the switch for all of them."""
    plain_init = _is_plain_init(spec)
    labelled = metadata.labels.get(KEYSTONE_LABEL)
    if labelled is None or labelled not in plain_init:
        return []
    containers = {each.name: each for each in (*spec.containers, *spec.init_containers)}
    sidecars = {each.name for each in spec.init_containers if not plain_init[each.name]}
    return [
        Keystone(
            name,
            codes,
            plain_init[name],
            "" if name in sidecars else containers[name].restart_policy,
            containers[name].restart_policy_rules,
        )
        for name, text in ({labelled: "any"} | _annotated(metadata)).items()
        if name in plain_init and (codes := parse_codes(text))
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


def mistakes(metadata: Metadata, spec: PodSpec) -> list[str]:
    """What is wrong with the keys of a pod or a pod template, each in a sentence that is safe to print."""
    return [
        *_keys_of_the_wrong_kind(metadata),
        *_keystone_mistakes(metadata, spec),
        *_finish_with_mistakes(metadata, spec),
        *_except_mistakes(metadata, spec),
    ]


def misplaced(workload: Metadata, template: Metadata) -> list[str]:
    """Keys on a workload itself, which never reach its pods."""
    labels = (workload.labels.keys() & {KEYSTONE_LABEL, FINISH_WITH_LABEL}) - template.labels.keys()
    labels |= (workload.annotations.keys() & {FINISH_WITH_EXCEPT}) - template.annotations.keys()
    annotated = _annotated(workload).keys() - _annotated(template).keys()
    return [
        f"{key} is on the workload itself, where it has no effect. Move it to the pod template"
        for key in (*sorted(labels), *map(_annotation, sorted(annotated)))
    ]


def _keys_of_the_wrong_kind(metadata: Metadata) -> Iterator[str]:
    for key in (KEYSTONE_LABEL, FINISH_WITH_LABEL):
        if key in metadata.annotations and key not in metadata.labels:
            yield f"annotation {key} has no effect. Make it a label"
    if FINISH_WITH_EXCEPT in metadata.labels and FINISH_WITH_EXCEPT not in metadata.annotations:
        yield f"label {FINISH_WITH_EXCEPT} has no effect. Make it an annotation"


def _keystone_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    names = _is_plain_init(spec)
    labelled = metadata.labels.get(KEYSTONE_LABEL)
    if labelled is not None and labelled not in names:
        yield (
            f"label {KEYSTONE_LABEL} names {_quoted(labelled)}, but there is no such container, "
            f"so no exit ends the pod. {_choices(names)}"
        )
    for name, text in _annotated(metadata).items():
        subject = f"annotation {_annotation(name)}"
        if labelled is None:
            yield f"{subject} has no effect without the label {KEYSTONE_LABEL}"
        elif name not in names and name != labelled:
            yield f"{subject} names no container, so it has no effect. {_choices(names)}"
        if parse_codes(text) is None:
            yield (
                f"{subject}: can't read {_quoted(text)}, so no exit of that container ends the pod. "
                f"Write any, failure, or codes from 0 to {_HIGHEST_CODE} such as 42,137"
            )
    for keystone in read_keystones(metadata, spec):
        if not keystone.can_count(spec.restart_policy):
            why = (
                "only a failure counts for an init container"
                if isinstance(keystone.codes, frozenset)
                else "under restartPolicy OnFailure or a restart rule, only a listed code counts"
            )
            yield (
                f"no exit of {_quoted(keystone.container)} can end the pod: {why}. "
                f"List the codes in annotation {_annotation(keystone.container)}"
            )


def _finish_with_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    name = metadata.labels.get(FINISH_WITH_LABEL)
    if name is None or read_worker(metadata, spec):
        return
    subject = f"label {FINISH_WITH_LABEL}"
    if spec.restart_policy == "Always":
        yield f"{subject} has no effect under restartPolicy Always. It is for pods that run to completion"
        return
    problem = "that is an init container" if name in _is_plain_init(spec) else "there is no such container"
    yield (
        f"{subject} names {_quoted(name)}, but {problem}, so it has no effect. "
        f"{_choices({container.name: False for container in spec.containers})}"
    )


def _except_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    names, subject = _is_plain_init(spec), f"annotation {FINISH_WITH_EXCEPT}"
    if excepted(metadata) and FINISH_WITH_LABEL not in metadata.labels:
        yield f"{subject} has no effect without the label {FINISH_WITH_LABEL}"
    elif unknown := [name for name in excepted(metadata) if name not in names]:
        yield f"{subject} names {_quoted(unknown[0])}, but there is no such container. {_choices(names)}"


def _is_plain_init(spec: PodSpec) -> dict[str, bool]:
    """For each container that can be a keystone, by name."""
    return {container.name: False for container in spec.containers} | {
        container.name: container.restart_policy != "Always" for container in spec.init_containers
    }


def _annotated(metadata: Metadata) -> dict[str, str]:
    return {
        key.removeprefix(CODES_PREFIX): text
        for key, text in metadata.annotations.items()
        if key.startswith(CODES_PREFIX)
    }


def _annotation(container: str) -> str:
    return CODES_PREFIX + _shown(container)


def _choices(names: Mapping[str, bool]) -> str:
    return f"Choose from: {_shown(', '.join(names))}"


def _quoted(text: str) -> str:
    return f'"{_shown(text)}"'


def _shown(text: str) -> str:
    shown = printable(text[: _QUOTED_LENGTH + 1])
    return shown if len(shown) <= _QUOTED_LENGTH else f"{shown[: _QUOTED_LENGTH - 3]}..."
