"""Keeping a request's credentials fresh: tokens rotate, and a plugin's answer expires."""

import asyncio
import base64
import math
import os
import ssl
import sys
import tempfile
import time
from datetime import datetime

import msgspec

from podshed.errors import PodshedError
from podshed.kube.config import Config

_TOKEN_FILE_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10


class _Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _Issued


class Credentials:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._token = config.token
        self._tls = _tls_context(config, config.certificate, config.key)
        self._renewable = bool(config.token_file or config.plugin)
        self._good_until = 0.0 if self._renewable else math.inf
        self._renewing = asyncio.Lock()

    def forget(self) -> bool:
        """After a 401. Says whether another try could differ."""
        if self._renewable:
            self._good_until = 0.0
        return self._renewable

    async def current(self) -> tuple[list[tuple[str, str]], ssl.SSLContext]:
        async with self._renewing:
            if time.time() >= self._good_until:
                await self._renew()
        headers = [("Impersonate-Group", group) for group in self._config.as_groups]
        if self._config.as_user:
            headers.append(("Impersonate-User", self._config.as_user))
        if self._token:
            headers.append(("Authorization", f"Bearer {self._token}"))
        return headers, self._tls

    async def _renew(self) -> None:
        if file := self._config.token_file:
            try:
                self._token = file.read_text(encoding="utf-8-sig").strip()
            except OSError as error:
                raise PodshedError(f"can't read the token in {file}: {error.strerror}") from error
            self._good_until = time.time() + _TOKEN_FILE_SECONDS
            return
        issued = await _ask_plugin(self._config)
        self._token = issued.token
        if issued.client_certificate_data:
            pair = issued.client_certificate_data.encode(), issued.client_key_data.encode()
            self._tls = _tls_context(self._config, *pair)
        expiry = issued.expiration_timestamp
        self._good_until = expiry.timestamp() - _EXPIRY_MARGIN_SECONDS if expiry else math.inf


async def _ask_plugin(config: Config) -> _Issued:
    plugin = config.plugin or {}
    command = plugin.get("command", "")
    # Without a terminal, stdin may carry the caller's data.
    interactive = plugin.get("interactiveMode") != "Never" and sys.stdin is not None and sys.stdin.isatty()
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {
            "server": config.server,
            "certificate-authority-data": base64.b64encode(config.ca or b"").decode(),
        }
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = os.environ | {item["name"]: str(item["value"]) for item in plugin.get("env") or ()}
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *map(str, plugin.get("args") or ()),
            env=env | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = plugin.get("installHint") or ""
        message = f"can't run the credential plugin {command}: {error.strerror}. {hint}"
        raise PodshedError(message.strip()) from error
    output, _ = await process.communicate()
    if process.returncode:
        raise PodshedError(f"the credential plugin {command} failed with exit code {process.returncode}")
    try:
        return msgspec.json.decode(output, type=_ExecCredential).status
    except msgspec.DecodeError:
        raise PodshedError(f"the credential plugin {command} did not print an ExecCredential") from None


def _tls_context(config: Config, certificate: bytes | None, key: bytes | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if config.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif config.ca:
            context.load_verify_locations(cadata=config.ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if certificate and key:
            # The ssl module reads a key from a file only. This one is private and short-lived.
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(certificate + b"\n" + key)
                context.load_cert_chain(file.name)
    except ssl.SSLError as error:
        raise PodshedError(f"can't use the kubeconfig's certificates: {error.reason or error}") from error
    return context
