"""What an Application changes in an app's steps. All of it is a tenant's input."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class HelmOverrides:
    """These win over the step's own values, in the order of the fields."""

    values_files: tuple[str, ...] = ()
    """Relative to the app's folder, or with a leading slash to the repository's root."""
    values: str = ""
    """A values file's text."""
    parameters: tuple[tuple[str, str], ...] = ()
    """Names and values, as for `--set`."""

    def __bool__(self) -> bool:
        return bool(self.values_files or self.values or self.parameters)


NO_OVERRIDES = HelmOverrides()
