"""Registry lookups, against a small registry on loopback that can misbehave."""

import asyncio
import base64
import hashlib
import json
import os

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.oci import images
from podshed.oci.documents import Documents
from podshed.oci.images import Config, Images, command_line
from podshed.oci.logins import personal_logins, read_config, stored_logins
from podshed.oci.references import parse_reference
from podshed.oci.registry import MAX_DOCUMENT_BYTES, Repository, parse_challenge
from tests.unit.damage import damaged

LOGIN = base64.b64encode(b"robot:pass:word").decode()


class Registry:
    def __init__(self):
        self.documents, self.scheme, self.token = {}, None, "first"
        self.requests = 0

    def put(self, document, tag=None):
        body = json.dumps(document).encode()
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        self.documents |= {digest: body, tag: body}
        return digest

    def push(self, word, tag=None, os="linux"):
        config = {"os": os, "architecture": "amd64", "config": {"Entrypoint": [word], "Cmd": None}}
        return self.put({"config": {"digest": self.put(config)}}, tag)

    async def answer(self, request):
        self.requests += 1
        given = request.headers.get("Authorization")
        if request.path == "/token":
            is_known = given == f"Basic {LOGIN}" or (await request.post()).get("refresh_token") == "identity"
            return web.json_response({"access_token": self.token}, status=200 if is_known else 401)
        if (
            self.scheme
            and given != {"Basic": f"Basic {LOGIN}", "Bearer": f"Bearer {self.token}"}[self.scheme]
        ):
            challenge = f'{self.scheme} realm="http://{self.host}/token",service="test"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        body = self.documents.get(request.path.rpartition("/")[2])
        return web.Response(status=200 if body else 404, body=body)

    async def entrypoint(self, machine="x86_64", always=False):
        image = await self.images.resolve(parse_reference(f"{self.host}/fn:1"), always=always)
        return (await image.config_for(machine)).entrypoint[0]


@pytest.fixture
async def registry():
    registry, app = Registry(), web.Application()
    app.router.add_route("*", "/{path:.*}", registry.answer)
    async with TestServer(app) as server, aiohttp.ClientSession() as http:
        registry.host = f"127.0.0.1:{server.port}"
        registry.open = lambda image: Repository(http, image, (), personal_logins)
        registry.images = Images(registry.open)
        yield registry


async def test_a_tag_is_remembered_for_a_while_but_never_against_pull_always(registry, monkeypatch):
    registry.push("old", "1")
    assert await registry.entrypoint() == "old"
    registry.push("new", "1")
    assert await registry.entrypoint() == "old"
    assert await registry.entrypoint(always=True) == "new"
    monkeypatch.setattr(images, "TAG_SECONDS", 0)
    registry.push("newer", "1")
    assert await registry.entrypoint() == "newer"
    registry.documents.clear()
    assert await registry.entrypoint() == "newer"
    with pytest.raises(PodshedError, match="404"):
        await registry.entrypoint(always=True)


async def test_calls_that_wait_on_one_lookup_share_its_failure(registry):
    failures = await asyncio.gather(*(registry.entrypoint() for _ in range(5)), return_exceptions=True)
    assert ["404" in str(failure) for failure in failures] == [True] * 5
    assert registry.requests == 1


async def test_a_config_is_read_once_by_its_digest_but_only_with_leave(registry, tmp_path):
    digest = registry.push("kept", "1")

    async def requests_of_a_new_process(version):
        registry.requests = 0
        fresh = Images(registry.open, Documents(tmp_path / "images"))
        image = await fresh.resolve(parse_reference(f"{registry.host}/{version}"), always=False)
        assert (await image.config_for("x86_64")).entrypoint == ("kept",)
        return registry.requests

    first = await requests_of_a_new_process("fn:1")
    assert await requests_of_a_new_process("fn:1") == first - 2
    assert await requests_of_a_new_process(f"fn@{digest}") == 1
    assert await requests_of_a_new_process("other:1") == first
    for file in (tmp_path / "images").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert await requests_of_a_new_process("fn:1") == first
    registry.scheme = "Basic"
    with pytest.raises(PodshedError, match="refused the pull"):
        await requests_of_a_new_process(f"fn@{digest}")


async def test_each_platform_of_an_index_has_its_own_entrypoint(registry):
    platforms = [("windows", "amd64"), ("linux", "amd64"), ("linux", "arm64"), ("unknown", "unknown")]
    entries = [
        {"digest": registry.push(f"{os}/{cpu}"), "platform": {"os": os, "architecture": cpu}}
        for os, cpu in platforms
    ]
    registry.put({"manifests": entries}, "1")
    assert await registry.entrypoint("aarch64") == "linux/arm64"
    assert await registry.entrypoint("x86_64") == "linux/amd64"


@pytest.mark.parametrize(
    ("scheme", "source"),
    [
        ("Basic", {"auth": LOGIN}),
        ("Bearer", {"username": "robot", "password": "pass:word"}),
        ("Bearer", {"identitytoken": "identity"}),
        ("Basic", '{"Username": "robot", "Secret": "pass:word"}'),
        ("Bearer", '{"Username": "<token>", "Secret": "identity"}'),
    ],
)
async def test_dockers_config_and_helpers_open_a_private_registry(
    registry, tmp_path, monkeypatch, scheme, source
):
    registry.scheme = scheme
    registry.push("private", "1")
    with pytest.raises(PodshedError, match=r"refused the pull \(401\)"):
        await registry.entrypoint()
    config = {"auths": {registry.host: source}, "credsStore": "not-installed"}
    if isinstance(source, str):
        config = {"credHelpers": {registry.host: "test"}}
        helper = tmp_path / "docker-credential-test"
        helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry.host}' ] && echo '{source}'\n")
        helper.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    assert await registry.entrypoint() == "private"
    registry.token = "second"
    assert await registry.entrypoint(always=True) == "private"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda r: r.documents.update({r.push("a", "1"): b"{}"}), "has another digest"),
        (lambda r: r.put("x" * MAX_DOCUMENT_BYTES, "1"), "more than 4 MiB"),
        (lambda r: r.put({"config": {"digest": "../../x"}}, "1"), "can't read the registry's answer"),
        (lambda r: r.put({"schemaVersion": 1}, "1"), "neither OCI nor"),
        (lambda r: r.push("a", "1", os="windows"), "no build for Linux"),
    ],
)
async def test_a_bad_answer_is_refused(registry, spoil, cause):
    spoil(registry)
    with pytest.raises(PodshedError, match=cause):
        await registry.entrypoint()


@pytest.mark.parametrize(
    ("key", "image", "applies"),
    [
        ("https://index.docker.io/v1/", "alpine", True),
        ("corp.example", "corp.example.evil.example/a", False),
        ("*.corp.example", "eu.corp.example/a", True),
        ("corp.example/team", "corp.example/team/a", True),
        ("corp.example/team", "corp.example/team-b/a", False),
    ],
)
def test_a_login_goes_only_to_its_own_registry(key, image, applies):
    config = read_config(json.dumps({"auths": {key: {"auth": LOGIN}}}).encode(), "test")
    assert bool(list(stored_logins(config, parse_reference(image)))) is applies


@given(st.dictionaries(st.text("abc", min_size=1), st.text("a:/,= ")))
def test_a_challenge_is_read_whatever_its_values_hold(parameters):
    header = "Bearer " + ",".join(f'{key}="{value}"' for key, value in parameters.items())
    assert parse_challenge(header) == ("bearer", parameters)


@pytest.mark.parametrize(
    ("entrypoint", "args", "command"),
    [
        (None, (), ["e", "c"]),
        (None, ("a",), ["e", "a"]),
        ("x", (), ["x"]),
        ("x", ("a",), ["x", "a"]),
        ("", ("a",), ["a"]),
    ],
)
def test_entrypoint_and_cmd_combine_as_in_docker(entrypoint, args, command):
    assert command_line(Config(entrypoint=("e",), cmd=("c",)), entrypoint, args) == command


def test_a_call_with_no_command_is_refused_rather_than_printing_nothing():
    with pytest.raises(PodshedError, match="no ENTRYPOINT or CMD"):
        command_line(Config(), None, ())


@given(damaged({"auths": {"a.example": {"auth": LOGIN, "username": "robot"}}, "credHelpers": {"a": "b"}}))
def test_a_damaged_docker_config_shows_no_password_and_gives_none_to_another_registry(config):
    try:
        outcome = list(
            stored_logins(read_config(json.dumps(config).encode(), "config"), parse_reference("b.test/fn"))
        )
    except PodshedError as error:
        outcome = [secret for secret in (LOGIN, "pass:word") if secret in str(error)]
    assert outcome == []
