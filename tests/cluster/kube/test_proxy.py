"""The real kubectl and podshed's client, each on its way to the real API server."""

import asyncio
import os
from pathlib import Path

import pytest
import yaml

from devtools.layout import NODE_IP
from podshed.kube.client import Client
from podshed.kube.config import load_config
from podshed.kube.objects import Json
from tests.proxy import forward_proxy


@pytest.mark.parametrize(
    ("host", "settings", "is_proxied"),
    [
        (NODE_IP, {"https_proxy": "{}"}, True),
        (NODE_IP, {"HTTPS_PROXY": "http://{}", "https_proxy": "127.0.0.1:0"}, True),
        (NODE_IP, {"HTTP_PROXY": "{}", "ALL_PROXY": "{}"}, False),
        (NODE_IP, {"HTTPS_PROXY": "{}", "NO_PROXY": f"x , {NODE_IP}/16 "}, False),
        (NODE_IP, {"HTTPS_PROXY": "{}", "no_proxy": f"{NODE_IP}:6443"}, False),
        (NODE_IP, {"HTTPS_PROXY": "{}", "NO_PROXY": f"{NODE_IP}:443", "no_proxy": "*"}, True),
        ("127.0.0.2", {"HTTPS_PROXY": "{}"}, False),
        ("corp.test", {"HTTPS_PROXY": "{}", "NO_PROXY": ".corp.test"}, True),
        ("127.0.0.1", {"proxy-url": "http://{}", "HTTPS_PROXY": "127.0.0.1:0", "NO_PROXY": "*"}, True),
    ],
)
async def test_the_client_takes_the_proxy_just_when_kubectl_does(
    cluster, tmp_path, monkeypatch, host, settings, is_proxied
):
    document = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    entry = document["clusters"][0]["cluster"]
    entry |= {"server": f"https://{host}:6443", "tls-server-name": "127.0.0.1"}
    async with forward_proxy() as proxy:
        with monkeypatch.context() as patch:
            for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
                patch.delenv(name)
            for name, value in settings.items():
                patch.setitem(
                    entry if name == "proxy-url" else os.environ, name, value.format(proxy.with_login)
                )
            (tmp_path / "config").write_text(yaml.safe_dump(document))
            patch.setenv("KUBECONFIG", str(tmp_path / "config"))

            await asyncio.to_thread(cluster.kubectl, "get", "--raw", "/version")
            by_kubectl, proxy.hosts = set(proxy.hosts), []
            async with Client(load_config()) as client:
                assert await client.request("GET", "/version", into=Json)
    assert by_kubectl == set(proxy.hosts) == ({host} if is_proxied else set())
