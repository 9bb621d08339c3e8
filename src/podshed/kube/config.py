"""Finding the cluster and the credentials, in the order that kubectl uses."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from podshed.errors import PodshedError
from podshed.kube.kubeconfig import Cluster, Context, Entry, Kubeconfig, Plugin, User

ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Config:
    server: str
    namespace: str = "default"
    ca: bytes | None = None
    insecure: bool = False
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)
    plugin: Plugin | None = field(default=None, repr=False)
    plugin_config: object = field(default=None, repr=False)  # the cluster's word to the plugin
    as_user: str | None = None
    as_uid: str | None = None
    as_groups: tuple[str, ...] = ()
    as_extra: tuple[tuple[str, str], ...] = ()


def load_config(kubeconfig: str | Path | None = None, context: str | None = None) -> Config:
    """Use `kubeconfig`, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    if files := _files(kubeconfig):
        return _from_kubeconfig(Kubeconfig(files), context)
    if not context and "KUBERNETES_SERVICE_HOST" in os.environ and (ACCOUNT_FOLDER / "token").exists():
        return _from_service_account()
    raise PodshedError(f"found no cluster: there is no kubeconfig at {_listed()}. Set KUBECONFIG.")


def context_names(kubeconfig: str | Path | None = None) -> list[str]:
    return Kubeconfig(_files(kubeconfig)).names(Context)


def _listed() -> str:
    return os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 (no home)


def _files(kubeconfig: str | Path | None) -> list[Path]:
    if kubeconfig:
        return [Path(kubeconfig)]
    names = dict.fromkeys(_listed().split(os.pathsep))
    return [Path(name) for name in names if os.path.exists(name)]  # noqa: PTH110 (no access)


def _from_service_account() -> Config:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Config(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=(ACCOUNT_FOLDER / "namespace").read_text().strip(),
        ca=(ACCOUNT_FOLDER / "ca.crt").read_bytes(),
        token_file=ACCOUNT_FOLDER / "token",
    )


def _from_kubeconfig(kubeconfig: Kubeconfig, context_name: str | None) -> Config:
    context_name = context_name or kubeconfig.current_context
    if not context_name:
        raise PodshedError(f"kubeconfig {kubeconfig} has no current context. Choose one with --context.")
    context = kubeconfig.find(Context, context_name).values
    config = _from_cluster(kubeconfig.find(Cluster, context.cluster), context.namespace or "default")
    return _with_user(config, kubeconfig.find(User, context.user)) if context.user else config


def _from_cluster(entry: Entry[Cluster], namespace: str) -> Config:
    cluster = entry.values
    server = cluster.server.strip()
    server = (server if "://" in server else f"https://{server}").rstrip("/")
    if not _is_web_address(server):
        raise entry.error("needs a server, such as https://cluster.example:6443")
    if cluster.proxy_url and not _is_web_address(cluster.proxy_url):
        raise entry.error("has a proxy-url that is neither http nor https. A SOCKS proxy is not supported.")
    ca = entry.content(
        "certificate-authority", cluster.certificate_authority_data, cluster.certificate_authority
    )
    if ca and cluster.insecure_skip_tls_verify:
        raise entry.error("has both a certificate-authority and insecure-skip-tls-verify. Remove one.")
    return Config(
        server=server,
        namespace=namespace,
        ca=ca,
        insecure=cluster.insecure_skip_tls_verify,
        server_name=cluster.tls_server_name or None,
        proxy=cluster.proxy_url or None,
        plugin_config=next((e.extension for e in cluster.extensions if e.name == _PLUGIN_EXTENSION), None),
    )


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _with_user(config: Config, entry: Entry[User]) -> Config:
    user = entry.values
    config = replace(
        config,
        as_user=user.as_user or None,
        as_uid=user.as_uid or None,
        as_groups=user.as_groups,
        as_extra=tuple((key, value) for key, values in user.as_user_extra.items() for value in values),
    )
    if urlsplit(config.server).scheme == "http":  # like kubectl, send no credential in the clear
        return config
    token = (user.token or (user.auth_provider.config.id_token if user.auth_provider else "")).strip()
    certificate = entry.content("client-certificate", user.client_certificate_data, user.client_certificate)
    key = entry.content("client-key", user.client_key_data, user.client_key)
    if certificate and not key:
        raise entry.error("has a client-certificate but no client-key")
    is_given = bool(token or user.token_file or certificate)
    if not (is_given or user.exec) and (user.auth_provider or user.username):
        raise entry.error(
            "signs in by password or auth-provider. Use a token, a certificate or an exec credential plugin."
        )
    return replace(
        config,
        token=token or None,
        token_file=entry.path(user.token_file) if user.token_file else None,
        certificate=certificate,
        key=key,
        plugin=user.exec.located(entry) if user.exec and not is_given else None,
    )
