"""Finding the cluster and the credentials, in the order that kubectl uses."""

import base64
import binascii
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podshed.errors import PodshedError

ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Config:
    server: str
    namespace: str = "default"
    ca: bytes | None = None
    insecure: bool = False
    server_name: str | None = None
    proxy: str | None = None
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)
    plugin: dict[str, Any] | None = field(default=None, repr=False)
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


def load_config(kubeconfig: str | Path | None = None, context: str | None = None) -> Config:
    """Use `kubeconfig`, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    if kubeconfig:
        return _from_files([Path(kubeconfig)], context)
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111 (no home)
    files = [Path(name) for name in listed.split(os.pathsep) if os.path.isfile(name)]  # noqa: PTH113 (no access)
    if files:
        return _from_files(files, context)
    if "KUBERNETES_SERVICE_HOST" in os.environ and (ACCOUNT_FOLDER / "token").exists():
        return _from_service_account()
    raise PodshedError(f"found no cluster: there is no kubeconfig at {listed}. Set KUBECONFIG.")


def _from_service_account() -> Config:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Config(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        namespace=(ACCOUNT_FOLDER / "namespace").read_text().strip(),
        ca=(ACCOUNT_FOLDER / "ca.crt").read_bytes(),
        token_file=ACCOUNT_FOLDER / "token",
    )


@dataclass(frozen=True)
class _Entry:
    """One cluster, user or context. Its paths are relative to the file that it came from."""

    values: dict[str, Any]
    file: Path

    def path(self, key: str) -> Path | None:
        name = self.values.get(key)
        return self.file.parent / name if name else None

    def content(self, key: str) -> bytes | None:
        try:
            if inline := self.values.get(f"{key}-data"):
                return base64.b64decode(inline)
            path = self.path(key)
            return path.read_bytes() if path else None
        except (OSError, binascii.Error) as error:
            raise PodshedError(f"can't read {key} of kubeconfig {self.file}: {error}") from error


def _from_files(files: list[Path], context_name: str | None) -> Config:
    entries: dict[tuple[str, str], _Entry] = {}
    for file in files:
        document = _parse(file)
        context_name = context_name or document.get("current-context")
        try:
            for kind in ("cluster", "user", "context"):
                for item in document.get(f"{kind}s") or ():
                    entries.setdefault((kind, str(item["name"])), _Entry(dict(item.get(kind) or {}), file))
        except (TypeError, KeyError, ValueError) as error:
            raise PodshedError(f"kubeconfig {file} has a malformed entry under {kind}s") from error

    def find(kind: str, name: object) -> _Entry:
        if (kind, str(name)) not in entries:
            raise PodshedError(f"there is no {kind} {name!r} in kubeconfig {', '.join(map(str, files))}")
        return entries[kind, str(name)]

    if not context_name:
        raise PodshedError("the kubeconfig has no current context. Choose one with --context.")
    context = find("context", context_name).values
    user = find("user", context["user"]) if context.get("user") else _Entry({}, files[0])
    return _combine(find("cluster", context.get("cluster")), user, context.get("namespace") or "default")


def _parse(file: Path) -> dict[str, Any]:
    import yaml  # a process in a pod never needs it

    try:
        document = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except OSError as error:
        raise PodshedError(f"can't read kubeconfig {file}: {error.strerror}") from error
    except yaml.YAMLError as error:
        # The parser's own message may quote a line that holds a token.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise PodshedError(f"kubeconfig {file} is not valid YAML{place}") from None
    if not isinstance(document, dict):
        raise PodshedError(f"{file} is not a kubeconfig")
    return document


def _combine(cluster: _Entry, user: _Entry, namespace: str) -> Config:
    server = str(cluster.values.get("server") or "")
    if not server:
        raise PodshedError(f"the cluster in kubeconfig {cluster.file} has no server")
    token = user.values.get("token")
    if provider := user.values.get("auth-provider"):
        token = (provider.get("config") or {}).get("id-token")
    if (provider and not token) or user.values.get("username"):
        raise PodshedError(
            f"the user in kubeconfig {user.file} signs in by password or auth-provider. "
            "Use a token, a certificate or an exec credential plugin."
        )
    plugin = user.values.get("exec")
    if plugin and os.sep in plugin.get("command", ""):
        plugin = {**plugin, "command": str(user.file.parent.absolute() / plugin["command"])}
    return Config(
        server=(server if "://" in server else f"https://{server}").rstrip("/"),
        namespace=str(namespace),
        ca=cluster.content("certificate-authority"),
        insecure=bool(cluster.values.get("insecure-skip-tls-verify")),
        server_name=cluster.values.get("tls-server-name"),
        proxy=cluster.values.get("proxy-url"),
        token=token,
        token_file=user.path("tokenFile"),
        certificate=user.content("client-certificate"),
        key=user.content("client-key"),
        plugin=plugin,
        as_user=user.values.get("as"),
        as_groups=tuple(user.values.get("as-groups") or ()),
    )
