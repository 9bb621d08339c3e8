"""What `podshed fn broker` adds to a broker: warm images, a config that is read again, logs and metrics."""

from __future__ import annotations

import asyncio
from dataclasses import asdict, replace
from pathlib import Path

import structlog
from prometheus_client import Counter, Gauge, Histogram

from podshed.errors import PodshedError
from podshed.functions.broker.config_file import load_config_file
from podshed.functions.broker.pod_broker import PodBroker
from podshed.functions.broker.requests import CallRequest
from podshed.functions.broker.server import Outcome
from podshed.functions.broker.settings import Settings
from podshed.functions.broker.sockets import holders_name, listening
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.service.probes import serve_probes
from podshed.service.tasks import together

_RELOAD_SECONDS = 2
_WARM_SECONDS = 30

log = structlog.get_logger()
CALLS = Counter(
    "podshed_function_calls_total",
    "Calls that succeeded, failed, or ended in an error of podshed.",
    ["result"],
)
SECONDS = Histogram(
    "podshed_function_call_seconds",
    "Time from a call's arrival to its result, in a warm or a cold pod.",
    ["start"],
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
)
PODS = Gauge("podshed_function_pods", "Pods that are spare, and all pods, queued ones included.", ["state"])


async def run_broker(path: Path, settings: Settings, port: int | None) -> None:
    async with Client(load_config()) as client:
        with listening(path) as listener:
            name = holders_name(path)
            broker = PodBroker(client, settings, name, _report)
            PODS.labels("spare").set_function(lambda: sum(pod.is_running for pod in broker.pool.spares))
            PODS.labels("all").set_function(lambda: len(broker.manager.pods))
            log.info("listening", socket=str(path), namespace=broker.manager.namespace, broker=name)
            probes = [serve_probes(port, lambda: broker.manager.is_watching)] if port else []
            await together(broker.serve(listener), _keep_warm(broker), _follow_config(broker), *probes)


def _report(outcome: Outcome) -> None:
    CALLS.labels("error" if outcome.code is None else "failed" if outcome.code else "succeeded").inc()
    if outcome.code is not None:
        SECONDS.labels("warm" if outcome.warm else "cold").observe(outcome.seconds)
    log.info("call", **asdict(outcome) | {"seconds": round(outcome.seconds, 3)})


async def _keep_warm(broker: PodBroker) -> None:
    async def warm(image: str) -> None:
        for project in (None, *broker.settings.config.projects):
            try:
                plan = await broker.plan(CallRequest(image), project)
            except PodshedError as error:
                cause = str(error)
            else:
                broker.pool.want(plan.shape, 2 * _WARM_SECONDS)
                broker.pool.tend()
                return
        log.warning("can't keep an image warm", image=image, error=cause)

    while True:
        await asyncio.gather(*map(warm, broker.settings.warm))
        await asyncio.sleep(_WARM_SECONDS)


async def _follow_config(broker: PodBroker) -> None:
    complaint = ""
    while path := broker.settings.config_path:
        await asyncio.sleep(_RELOAD_SECONDS)
        try:
            config = load_config_file(path)
        except PodshedError as error:
            if str(error) != complaint:
                log.error("keeping the last good config", error=(complaint := str(error)))
            continue
        complaint = ""
        if config != broker.settings.config:
            broker.settings = replace(broker.settings, config=config)
            log.info("config reloaded")
