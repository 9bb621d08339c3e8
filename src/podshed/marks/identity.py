"""The parts of a request's `userInfo.extra` that say who is behind a shared name."""

from collections.abc import Mapping, Sequence

# A list of what may be kept, since other keys hold credentials: EKS's accessKeyId, GKE's user-assertion.
_NAMES = ("sessionName", "username")  # EKS, Rancher
_IDS = ("arn", "oid", "authentication.kubernetes.io/pod-name")  # EKS, AKS, a service account's token
_VALUE_LENGTH = 256


def naming_extra(extra: Mapping[str, Sequence[str] | None]) -> dict[str, str]:
    """Keys are matched in any case, as a proxy's or impersonation's headers lose theirs."""
    given = {key.lower(): values for key, values in extra.items()}
    return {
        key: values[0][:_VALUE_LENGTH]
        for key in (*_NAMES, *_IDS)
        if (values := given.get(key.lower())) and values[0]
    }


def person(user: str, extra: Mapping[str, str]) -> str:
    """The user's name, with the person's own where that adds something."""
    name = next((extra[key] for key in _NAMES if key in extra), user)
    return user if user == name or user.endswith((f"/{name}", f":{name}")) else f"{user} ({name})"
