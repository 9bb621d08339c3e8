"""The controller's process: the replica that holds the Lease reconciles, and the other stands by."""

from podshed.actions.controller.reconciler import Controller, Settings
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.leaderelection import Lease
from podshed.service.probes import serve_probes
from podshed.service.tasks import together


async def run_controller(settings: Settings, namespace: str, probe_port: int) -> None:
    async with Client(load_config()) as client:
        lease = Lease(client, namespace, "podshed-actions")
        await together(
            serve_probes(probe_port), lease.lead(lambda: Controller(client, lease, settings).run())
        )
