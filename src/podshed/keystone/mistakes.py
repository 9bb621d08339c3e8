"""What is wrong with the keys that ask for a keystone or for `finish-with`."""

from collections.abc import Iterable, Iterator

from podshed.errors import printable
from podshed.keystone.labels import (
    CODES_PREFIX,
    HIGHEST_CODE,
    annotated,
    by_name,
    excepted,
    parse_codes,
    read_keystones,
    read_worker,
)
from podshed.kube.objects import Metadata, PodSpec
from podshed.marks.keys import FINISH_WITH_EXCEPT, FINISH_WITH_LABEL, KEYSTONE_LABEL

_QUOTED_LENGTH = 63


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
    with_codes = annotated(workload).keys() - annotated(template).keys()
    return [
        f"{key} is on the workload itself, where it has no effect. Move it to the pod template"
        for key in (*sorted(labels), *map(_annotation, sorted(with_codes)))
    ]


def _keys_of_the_wrong_kind(metadata: Metadata) -> Iterator[str]:
    for key in (KEYSTONE_LABEL, FINISH_WITH_LABEL):
        if key in metadata.annotations and key not in metadata.labels:
            yield f"annotation {key} has no effect. Make it a label"
    if FINISH_WITH_EXCEPT in metadata.labels and FINISH_WITH_EXCEPT not in metadata.annotations:
        yield f"label {FINISH_WITH_EXCEPT} has no effect. Make it an annotation"


def _keystone_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    names = by_name(spec)
    labelled = metadata.labels.get(KEYSTONE_LABEL)
    if labelled is not None and labelled not in names:
        yield (
            f"label {KEYSTONE_LABEL} names {_quoted(labelled)}, but there is no such container, "
            f"so no exit ends the pod. {_choices(names)}"
        )
    for name, text in annotated(metadata).items():
        subject = f"annotation {_annotation(name)}"
        if labelled is None:
            yield f"{subject} has no effect without the label {KEYSTONE_LABEL}"
        elif name not in names and name != labelled:
            yield f"{subject} names no container, so it has no effect. {_choices(names)}"
        if parse_codes(text) is None:
            yield (
                f"{subject}: can't read {_quoted(text)}, so no exit of that container ends the pod. "
                f"Write any, failure, or codes from 0 to {HIGHEST_CODE} such as 42,137"
            )
    for keystone in read_keystones(metadata, spec):
        if not keystone.can_count(spec.restart_policy):
            why = (
                "only a failure counts for an init container"
                if isinstance(keystone.codes, frozenset)
                else "under restartPolicy OnFailure or a restart rule, only a listed code counts"
            )
            yield (
                f"no exit of {_quoted(keystone.name)} can end the pod: {why}. "
                f"List the codes in annotation {_annotation(keystone.name)}"
            )


def _finish_with_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    name = metadata.labels.get(FINISH_WITH_LABEL)
    if name is None or read_worker(metadata, spec):
        return
    subject = f"label {FINISH_WITH_LABEL}"
    if spec.restart_policy == "Always":
        yield f"{subject} has no effect under restartPolicy Always. It is for pods that run to completion"
        return
    problem = "that is an init container" if name in by_name(spec) else "there is no such container"
    yield (
        f"{subject} names {_quoted(name)}, but {problem}, so it has no effect. "
        f"{_choices(container.name for container in spec.containers)}"
    )


def _except_mistakes(metadata: Metadata, spec: PodSpec) -> Iterator[str]:
    names, subject = by_name(spec), f"annotation {FINISH_WITH_EXCEPT}"
    if excepted(metadata) and FINISH_WITH_LABEL not in metadata.labels:
        yield f"{subject} has no effect without the label {FINISH_WITH_LABEL}"
    elif unknown := [name for name in excepted(metadata) if name not in names]:
        yield f"{subject} names {_quoted(unknown[0])}, but there is no such container. {_choices(names)}"


def _annotation(container: str) -> str:
    return CODES_PREFIX + _shown(container)


def _choices(names: Iterable[str]) -> str:
    return f"Choose from: {_shown(', '.join(names))}"


def _quoted(text: str) -> str:
    return f'"{_shown(text)}"'


def _shown(text: str) -> str:
    shown = printable(text[: _QUOTED_LENGTH + 1])
    return shown if len(shown) <= _QUOTED_LENGTH else f"{shown[: _QUOTED_LENGTH - 3]}..."
