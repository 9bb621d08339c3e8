"""A real Prometheus that scrapes podshed's pods, and the dashboard's queries put to it."""

import json
import socket
import subprocess
import tempfile
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from devtools import tools
from tests.cluster.chart.rendering import render
from tests.cluster.harness import wait_until


@contextmanager
def scraping(installation):
    """Yields a function that gives the values of a query."""
    targets = [
        f"{pod['status']['podIP']}:8080"
        for part in ("recorder", "evicter")
        for pod in installation.pods(part)
    ]
    job = {"job_name": "podshed", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        form = urllib.parse.urlencode({"query": expression}).encode()
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/query", form, timeout=30) as answer:
                return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
        except OSError as error:
            raise AssertionError(f"{expression}: {error}") from error

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        ]
        with subprocess.Popen(
            [tools.unpacked("prometheus"), *flags], cwd=folder, stderr=subprocess.DEVNULL
        ) as server:
            try:
                wait_until(lambda: query("sum(up)") == [len(targets)], "every pod to be scraped")
                yield query
            finally:
                server.terminate()


def assert_the_dashboard_is_filled(query):
    """Each panel has drawn a number at some time in the last minutes."""
    stored = render({"monitoring": {"dashboard": True}})["ConfigMap", "podshed-dashboard"]
    assert stored["metadata"]["labels"]["grafana_dashboard"] == "1"
    panels = json.loads(stored["data"]["podshed.json"])["panels"]
    expressions = [
        each["expr"].replace("$__rate_interval", "1m") for panel in panels for each in panel["targets"]
    ]
    assert len(expressions) == len(panels) > 10

    def filled():
        assert [each for each in expressions if not query(f"max_over_time(({each})[5m:1s]) >= 0")] == []
        return True

    wait_until(filled, timeout=20)
