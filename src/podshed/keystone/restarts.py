"""Restarts that somebody has asked for. In a container's status they look just like exits."""

from datetime import datetime

from podshed.kube.objects import Container, ContainerFields, Pod, Terminated

_ALL = "AllContainersRestarting"
_STOPPED = (0, 137, 143)


def was_asked_for(pod: Pod, container: Container, ended: Terminated, finished: datetime) -> bool:
    return _went_with_all(pod, finished) or _was_changed(pod, container, ended)


def _went_with_all(pod: Pod, finished: datetime) -> bool:
    """Some container's rule `RestartAllContainers`."""
    found = pod.condition(_ALL)
    if found is None:
        return False
    return found.status == "True" or bool(
        found.last_transition_time and finished < found.last_transition_time
    )


def _was_changed(pod: Pod, container: Container, ended: Terminated) -> bool:
    """The kubelet restarts a container for a new image, and for a resize if its `resizePolicy` says so.

    Only `managedFields` tells when that was, and only of each writer's last change. So any change since the
    run began counts, and at worst the exit that counts is the next one.
    """
    if pod.metadata.generation == 1 or ended.started_at is None:
        return False
    return any(
        (entry.time > ended.started_at or (entry.time == ended.started_at and ended.exit_code in _STOPPED))
        and _needs_restart(fields, container, is_resize=entry.subresource == "resize")
        for entry in pod.metadata.managed_fields
        if entry.time and (fields := entry.of_container(container.name))
    )


def _needs_restart(fields: ContainerFields, container: Container, *, is_resize: bool) -> bool:
    if not is_resize:
        return fields.image is not None
    resized = {key.removeprefix("f:") for amounts in fields.resources.values() for key in amounts}
    return any(
        each.restart_policy == "RestartContainer" and each.resource_name in resized
        for each in container.resize_policy
    )
