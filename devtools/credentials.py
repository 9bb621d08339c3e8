"""The local cluster's certificate authority, and kubeconfigs signed by it."""

import base64
from collections.abc import Mapping
from pathlib import Path

import yaml

from devtools.layout import API_SERVER, API_SERVICE_IP, KUBECONFIG, NODE_IP, PKI, Node
from devtools.shell import run

CA = PKI / "ca.crt"
_FROM_ANY_NODE = f"https://{NODE_IP}:6443"
_NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


def create() -> None:
    PKI.mkdir(mode=0o700)
    _certificate("ca", "/CN=podshed-dev", "-addext", "keyUsage=critical,keyCertSign,cRLSign")
    names = f"IP:127.0.0.1,IP:{NODE_IP},IP:{API_SERVICE_IP},DNS:kubernetes.default.svc"
    issue("apiserver", "/CN=kube-apiserver/O=system:masters", "-addext", f"subjectAltName={names}")
    run("openssl", "genrsa", "-out", PKI / "tokens.key", "2048")
    write_kubeconfig(KUBECONFIG, issue("admin", "/CN=admin/O=system:masters"))


def for_kubelet(node: Node) -> Path:
    login = issue(node.name, f"/CN=system:node:{node.name}/O=system:nodes")
    write_kubeconfig(node.state / "kubelet.conf", login, server=_FROM_ANY_NODE)
    return node.state / "kubelet.conf"


def for_proxy(node: Node) -> Path:
    write_kubeconfig(node.state / "kube-proxy.conf", user("admin"), server=_FROM_ANY_NODE)
    return node.state / "kube-proxy.conf"


def issue(name: str, subject: str, *options: str) -> dict[str, str]:
    """Write NAME.crt and NAME.key, and return them as a kubeconfig's user."""
    signed = ["-CA", str(CA), "-CAkey", str(PKI / "ca.key"), "-addext", "basicConstraints=critical,CA:FALSE"]
    _certificate(name, subject, *signed, *options)
    return user(name)


def user(name: str) -> dict[str, str]:
    return {
        "client-certificate-data": _encoded(PKI / f"{name}.crt"),
        "client-key-data": _encoded(PKI / f"{name}.key"),
    }


def write_kubeconfig(
    path: Path, login: Mapping[str, str], namespace: str = "default", *, server: str = API_SERVER
) -> None:
    cluster = {"server": server, "certificate-authority-data": _encoded(CA)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "dev",
        "contexts": [{"name": "dev", "context": {"cluster": "dev", "user": "dev", "namespace": namespace}}],
        "clusters": [{"name": "dev", "cluster": cluster}],
        "users": [{"name": "dev", "user": dict(login)}],
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(config))


def _certificate(name: str, subject: str, *options: str) -> None:
    files = ["-keyout", str(PKI / f"{name}.key"), "-out", str(PKI / f"{name}.crt")]
    run("openssl", "req", "-x509", *_NEW_KEY, "-days", "365", "-subj", subject, *files, *options)


def _encoded(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()
