"""The executor as a pod's command. The pod only says which action; the action says what to do."""

import asyncio
import os
import signal
import socket
from pathlib import Path

import msgspec

from podshed.actions.executor.execution import Execution
from podshed.actions.executor.retry import Retrier
from podshed.actions.executor.task import parse_task
from podshed.actions.podspec import PERFORMED_PORT, RESULT_PATH
from podshed.actions.results import Result, failure
from podshed.actions.spec import RESOURCE_ACTIONS, Action
from podshed.errors import PodshedError
from podshed.kube.client import ApiError, Client
from podshed.kube.config import load_config


def run_in_pod(name: str, uid: str, account: str) -> None:
    """Exits with 0 whenever there is a result, also a failure. After any other exit the work is taken up."""
    # A container's first process has no default action for SIGTERM, and there is nothing to clean up.
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    result = asyncio.run(_run(name, uid, account))
    Path(RESULT_PATH).write_bytes(msgspec.json.encode(result))
    print(f"{result.phase}: {result.message}")


def refusal(action: Action, uid: str, account: str) -> str | None:
    """Why a pod may not carry out this action. It holds even if the pod's creator is not the controller."""
    if action.metadata.uid != uid:
        return "this pod was made for another ResourceAction of the same name"
    if action.spec.service_account_name != account:
        return f"this pod runs as {account}, but the action names {action.spec.service_account_name}"
    if action.status.finished or action.metadata.deletion_timestamp:
        return "the action is over"
    return None


async def _run(name: str, uid: str, account: str) -> Result:
    async with Client(load_config()) as client:
        try:
            action = await _read_action(client, name)
            if reason := refusal(action, uid, account):
                raise PodshedError(reason)
            task = parse_task(action)
        except PodshedError as error:
            return failure(str(error))
        # The pod's startup probe turns this open port into its status. Nothing is ever read from it.
        with _bound_socket() as performed:
            return await Execution(client, action, task, performed.listen).run()


async def _read_action(client: Client, name: str) -> Action:
    try:
        return await Retrier()(
            lambda: client.get(RESOURCE_ACTIONS, client.config.namespace, name, into=Action)
        )
    except ApiError as error:
        if error.status == 403:
            advice = "Bind the ClusterRole podshed-actions-executor to the account in this namespace."
            raise PodshedError(f"{error}. {advice}") from error
        raise


def _bound_socket() -> socket.socket:
    both = socket.has_dualstack_ipv6()
    bound = socket.socket(socket.AF_INET6 if both else socket.AF_INET)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if both:
        bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    bound.bind(("", PERFORMED_PORT))
    return bound
