"""Giving several commands one set of flags."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def with_flags_of(gather: Callable[..., object]) -> Callable[[Command], Command]:
    """The command also takes the parameters of `gather`, and gets its result as the first argument."""
    shared = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command).parameters.values()

        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            command(gather(**{name: arguments.pop(name) for name in shared}), **arguments)

        parameters = [*own, *shared.values()]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
