"""What holds for an object of any kind, and for a List of them."""

from datetime import datetime

from podshed.kube.client import ApiError
from podshed.kube.objects import Json
from podshed.kube.resources import Resource


def objects_in(found: Json) -> list[Json]:
    return list(found["items"]) if is_list(found) else [found]


def is_list(found: Json) -> bool:
    return found.get("kind") == "List"


def is_newer(found: Json, than: datetime | None) -> bool:
    """A StatefulSet's new pod has the old one's name and labels."""
    created = found["metadata"].get("creationTimestamp")
    return bool(created and than and datetime.fromisoformat(created) > than)


def with_kind(item: Json, resource: Resource) -> Json:
    """A list leaves the kind off its items."""
    return {"apiVersion": resource.api_version, "kind": resource.kind, **item}


def without_secrets(error: ApiError, resource: Resource) -> str:
    """The API server may quote the whole object."""
    if resource.kind != "Secret" or error.status in (401, 403, 404, 409):
        return str(error)
    fields = [cause["field"] for cause in error.details.get("causes", ()) if cause.get("field")]
    place = f" for {', '.join(fields)}" if fields else ""
    return f"the API server answered {error.status}{place}. Its words are withheld for a Secret."
