"""From kubectl's flags to a client."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from podshed.errors import PodshedError, UsageError
from podshed.kube.client import ApiError, Client
from podshed.kube.config import Config, load_config
from podshed.plugin.flags import Connection

T = TypeVar("T")


def configure(connection: Connection) -> Config:
    # An unset shell variable must not send the command to the default cluster or namespace.
    given = {
        "namespace": connection.namespace,
        "context": connection.context,
        "kubeconfig": connection.kubeconfig,
    }
    for flag, value in {**given, "as": connection.as_user}.items():
        if value == "":
            raise UsageError(f"--{flag} is empty")
    config = load_config(connection.kubeconfig, connection.context)
    config = replace(
        config,
        namespace=connection.namespace or config.namespace,
        as_user=connection.as_user or config.as_user,
        as_groups=connection.as_groups or config.as_groups,
    )
    if config.as_groups and not config.as_user:
        raise UsageError("--as-group needs --as")
    return config


def run(connection: Connection, work: Callable[[Client], Awaitable[T]]) -> T:
    config = configure(connection)

    async def connected() -> T:
        async with Client(config) as client:
            return await work(client)

    try:
        return asyncio.run(connected())
    except ApiError as error:
        if error.status == 401:
            raise PodshedError(f"{config.server} doesn't accept your credentials. Sign in again.") from error
        raise
