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
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec

from podshed.errors import PodshedError
from podshed.inputs.files import read_text
from podshed.inputs.programs import Missing, ask
from podshed.inputs.text import text_of
from podshed.inputs.tls import client_context
from podshed.kube.config import Config
from podshed.kube.kubeconfig import MAX_BYTES, Plugin

_TOKEN_FILE_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10


class _Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct):
    kind: Literal["ExecCredential"]
    status: _Issued


class Credentials:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._token = _checked(config.token, "the kubeconfig")
        self._impersonation = _impersonation(config)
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
        authorization = [("Authorization", f"Bearer {self._token}")] if self._token else []
        return self._impersonation + authorization, self._tls

    async def _renew(self) -> None:
        if file := self._config.token_file:
            text = read_text(file, MAX_BYTES, f"the token in {file}").strip()
            if not text:
                raise PodshedError(f"the token file {file} is empty")
            self._token = _checked(text, str(file))
            self._good_until = time.time() + _TOKEN_FILE_SECONDS
        elif plugin := self._config.plugin:
            issued = await _ask_plugin(plugin, self._config)
            self._token = _checked((issued.token or "").strip(), f"the answer of {plugin.command}")
            if issued.client_certificate_data and issued.client_key_data:
                pair = issued.client_certificate_data.encode(), issued.client_key_data.encode()
                self._tls = _tls_context(self._config, *pair)
            expiry = issued.expiration_timestamp
            self._good_until = expiry.timestamp() - _EXPIRY_MARGIN_SECONDS if expiry else math.inf


def _checked(token: str | None, source: str) -> str | None:
    if token and not (token.isascii() and token.isprintable()):
        raise PodshedError(f"the token in {source} is not one line of plain text")
    return token


def _impersonation(config: Config) -> list[tuple[str, str]]:
    headers = [
        ("Impersonate-User", config.as_user),
        ("Impersonate-Uid", config.as_uid),
        *(("Impersonate-Group", group) for group in config.as_groups),
        *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key, value in config.as_extra),
    ]
    for _, value in headers:
        if value and not value.isprintable():
            raise PodshedError(f"can't act as {value!r}: it holds a control character")
    return [(name, value) for name, value in headers if value]


async def _ask_plugin(plugin: Plugin, config: Config) -> _Issued:
    name = f"the credential plugin {plugin.command}"
    # Without a terminal, stdin may carry the caller's data.
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise PodshedError(f"{name} needs a terminal, and standard input is not one")
    env = os.environ | {variable.name: variable.value for variable in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = _plugin_request(plugin, config, interactive)
    command = (plugin.command, *plugin.args)
    try:
        code, output, _ = await ask(
            command, name, stdin=None if interactive else b"", env=env, shares_stderr=True
        )
    except Missing as error:
        raise PodshedError(f"{error}. {plugin.install_hint}".strip()) from error
    if code:
        raise PodshedError(f"{name} failed with exit code {code}")
    try:
        issued = msgspec.json.decode(text_of(output, "strict"), type=_ExecCredential).status
    except (ValueError, RecursionError):
        raise PodshedError(f"{name} did not print an ExecCredential") from None
    if not issued.token and not (issued.client_certificate_data and issued.client_key_data):
        raise PodshedError(f"{name} gave neither a token nor a certificate with its key")
    return issued


def _plugin_request(plugin: Plugin, config: Config, interactive: bool) -> str:
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        cluster = {
            "server": config.server,
            "tls-server-name": config.server_name,
            "insecure-skip-tls-verify": config.insecure,
            "certificate-authority-data": base64.b64encode(config.ca or b"").decode(),
            "proxy-url": config.proxy,
            "config": config.plugin_config,
        }
        spec["cluster"] = {key: value for key, value in cluster.items() if value}
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(request).decode()


def _tls_context(config: Config, certificate: bytes | None, key: bytes | None) -> ssl.SSLContext:
    context = client_context(config.ca, "the kubeconfig's certificate-authority", verify=not config.insecure)
    if certificate and key:
        _load_pair(context, certificate, key)
    return context


def _load_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    try:
        # The ssl module reads a key from a file only. This one is private and short-lived.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "pair.pem")
            file.write_text(f"{text_of(certificate)}\n{text_of(key)}", encoding="utf-8")
            context.load_cert_chain(file, password=b"")  # or OpenSSL would prompt for one
    except ssl.SSLError as error:
        raise PodshedError(
            "can't use the client certificate: it and its key must be a matching pair in PEM form, "
            "with no passphrase"
        ) from error
    except OSError as error:
        raise PodshedError(
            f"can't use the client certificate: it needs a temporary folder ({error})"
        ) from error
