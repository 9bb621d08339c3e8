"""The command line and configuration of each program in the cluster."""

import json
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml

from devtools import credentials, tools
from devtools.credentials import CA
from devtools.layout import (
    AUDIT_LOG,
    KUBECONFIG,
    NAMESPACE,
    NODE_IP,
    PKI,
    REGISTRY,
    SERVICE_NETWORK,
    STATE,
    Node,
)

# A test may start a registry of its own here, such as one that asks for a login.
SPARE_REGISTRY = f"{NODE_IP}:5001"
Flags = Mapping[str, object]

_WRITES = ["create", "update", "patch", "delete"]
# With no audit feed, the log still says what tests need to know: who opened, changed and removed what.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "resources": [{"resources": ["pods/exec", "pods/attach"]}]},
        {"level": "None", "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata", "verbs": _WRITES, "userGroups": [f"system:serviceaccounts:{NAMESPACE}"]},
        {
            "level": "Metadata",
            "verbs": _WRITES,
            "resources": [{"resources": ["pods", "pods/eviction", "pods/ephemeralcontainers"]}],
        },
    ],
}


def registry() -> list[str]:
    config = {
        "version": "0.1",
        "log": {"level": "warn"},
        "storage": {"filesystem": {"rootdirectory": str(STATE / "registry")}},
        "http": {"addr": REGISTRY},
    }
    return [str(tools.unpacked("docker-registry")), "serve", str(_write(STATE / "registry.yaml", config))]


def containerd(node: Node) -> list[str]:
    addresses = {"type": "host-local", "subnet": node.pod_network, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    (node.state / "cni").mkdir(exist_ok=True)
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    (node.state / "cni" / "pods.conflist").write_text(json.dumps(network))
    for host in (REGISTRY, SPARE_REGISTRY):
        folder = node.state / "registries" / host
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "hosts.toml").write_text(f'server = "http://{host}"\n[host."http://{host}"]\n')
    # containerd 1.6 reads no later version of this file, and 2.x converts it.
    # Without CAP_SYS_RESOURCE no OOM score can be lowered, here or in the kubelet and kube-proxy.
    (node.state / "containerd.toml").write_text(f"""
        version = 2
        root = "{node.state}/containerd"
        [plugins."io.containerd.internal.v1.opt"]
        path = "{node.state}/opt"
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{REGISTRY}/pause:latest"
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni = {{bin_dir = "{tools.DEBIAN}/usr/lib/cni", conf_dir = "{node.state}/cni"}}
        registry.config_path = "{node.state}/registries"
    """)
    return _command(tools.unpacked("containerd"), {"config": node.state / "containerd.toml"})


def etcd() -> list[str]:
    return _command(tools.etcd(), {"data-dir": "/run/etcd"})


def audit_policy() -> Path:
    return _write(STATE / "audit-policy.yaml", _AUDIT_POLICY)


@cache
def has_feature(gate: str) -> bool:
    """Kubernetes refuses a feature gate that it doesn't know."""
    return f"{gate}=" in subprocess.run(["kube-apiserver", "--help"], capture_output=True, text=True).stdout


def _feature_gates() -> list[str]:
    return list(filter(has_feature, ["ContainerRestartRules"]))  # on by default from 1.35


def api_server(audit_feed: Flags | None = None) -> list[str]:
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "advertise-address": NODE_IP,
        "service-cluster-ip-range": SERVICE_NETWORK,
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "allow-privileged": "true",
        "client-ca-file": CA,
        "tls-cert-file": PKI / "apiserver.crt",
        "tls-private-key-file": PKI / "apiserver.key",
        "service-account-key-file": PKI / "tokens.key",
        "service-account-signing-key-file": PKI / "tokens.key",
        "service-account-issuer": "https://kubernetes.default.svc",
        "kubelet-client-certificate": PKI / "apiserver.crt",
        "kubelet-client-key": PKI / "apiserver.key",
        "kubelet-preferred-address-types": "InternalIP",
        "audit-policy-file": audit_policy(),
        "audit-log-path": AUDIT_LOG,
        "audit-log-maxsize": 2000,
        "feature-gates": ",".join(f"{gate}=true" for gate in _feature_gates()),
    }
    return _command("kube-apiserver", {**flags, **(audit_feed or {})})


def controller_manager(nodes: int) -> list[str]:
    flags = {
        "service-account-private-key-file": PKI / "tokens.key",
        "root-ca-file": CA,
        "use-service-account-credentials": "true",
        "flex-volume-plugin-dir": "/run/volume-plugins",
        "kube-api-qps": 200,
        "kube-api-burst": 300,
        # A lone node has nowhere to send its pods, so a busy machine must not make it look lost.
        # Among several, with a heartbeat each 10 s and a check each 5 s, a loss shows after 20 to 35 s.
        "node-monitor-grace-period": "5m" if nodes == 1 else "28s",
    }
    return _command("kube-controller-manager", {**_lone_controller(), **flags})


def scheduler() -> list[str]:
    return _command("kube-scheduler", _lone_controller())


def kubelet(node: Node) -> list[str]:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(CA)}, "webhook": {"enabled": True}},
        "authorization": {"mode": "Webhook"},
        "cgroupDriver": "cgroupfs",
        # Nothing answers there. With none named, the kubelet writes an Event at each change to a pod.
        "clusterDNS": ["127.0.0.1"],
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%", "nodefs.inodesFree": "0%"},
        "failCgroupV1": False,  # true from 1.35 on; 1.30 warns of an unknown field
        "failSwapOn": False,
        "featureGates": dict.fromkeys(["KubeletInUserNamespace", *_feature_gates()], True),
        "imageGCHighThresholdPercent": 100,
        "maxPods": 250,
        "oomScoreAdj": 0,
        "registryPullQPS": 0,
        "resolvConf": "",
        "serializeImagePulls": False,
        "volumePluginDir": "/run/volume-plugins",
    }
    flags = {
        "config": _write(node.state / "kubelet.yaml", config),
        "kubeconfig": credentials.for_kubelet(node),
        "node-ip": node.address,
        "housekeeping-interval": "60s",
    }
    return _command("kubelet", flags)


def proxy(node: Node) -> list[str]:
    flags = {
        "kubeconfig": credentials.for_proxy(node),
        "bind-address": node.address,
        # Without br_netfilter, an answer from a Service's pod on the same bridge would bypass the NAT.
        "masquerade-all": not Path("/proc/sys/net/bridge").exists(),
        "oom-score-adj": 0,
        "conntrack-max-per-core": 0,
        "conntrack-tcp-timeout-established": 0,
        "conntrack-tcp-timeout-close-wait": 0,
    }
    return _command("kube-proxy", flags)


def _lone_controller() -> Flags:
    return {"kubeconfig": KUBECONFIG, "leader-elect": "false", "secure-port": 0}


def _command(program: str | Path, flags: Flags) -> list[str]:
    return [str(program), *(f"--{name}={value}" for name, value in flags.items())]


def _write(file: Path, config: Mapping[str, object]) -> Path:
    file.write_text(yaml.safe_dump(config))
    return file
