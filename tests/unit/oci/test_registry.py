"""Registries as the clouds run them: busy, behind a CDN, and with their own kinds of login."""

import base64
import hashlib
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from podshed.errors import PodshedError
from podshed.oci.logins import Login, read_config, stored_logins
from podshed.oci.references import parse_reference
from podshed.oci.registry import Repository, Unreadable
from tests.unit.inputs.servers import DIGEST, serving
from tests.unit.inputs.test_retry_after import registry, virtual

BLOB = b"{}"
BLOB_DIGEST = f"sha256:{hashlib.sha256(BLOB).hexdigest()}"
ROBOT = Login("robot", "p" * 80)
SIGNED = "/a%2Fb/%7Ec?Signature=x%2By%3D%2f~&Policy=a%3Ab%2C&empty=&bare"


@virtual
async def test_a_busy_registry_that_names_no_time_is_asked_again_ever_more_slowly():
    async with registry(*(web.Response(status=each) for each in (429, 500, 502, 503))) as (
        repository,
        script,
    ):
        assert await repository.digest_of("1") == DIGEST
    assert script.gaps == [0, 0, 1, 2]


@pytest.mark.parametrize(("status", "patient", "requests"), [(503, True, 5), (503, False, 1), (400, True, 1)])
@virtual
async def test_the_tries_end_with_the_registrys_answer(status, patient, requests):
    async with registry(*(web.Response(status=status) for _ in range(9))) as (repository, script):
        with pytest.raises(Unreadable, match=f"answered {status}$"):
            await repository.digest_of("1", patient=patient)
    assert len(script.times) == requests


@asynccontextmanager
async def behind_a_cdn(answer):
    """A private registry that sends its callers to another port. Yields it, and what that port was asked."""
    seen = []

    async def cdn(request):
        seen.append((request.raw_path, request.headers.get("Authorization")))
        return answer

    async def front(request):
        if request.headers.get("Authorization") != f"Basic {ROBOT.encoded}":
            return web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
        return web.Response(status=307, headers={"Location": f"http://127.0.0.1:{cdn_port}{SIGNED}"})

    async def logins(_):
        yield ROBOT

    async with serving(cdn) as cdn_port, serving(front) as port, aiohttp.ClientSession() as http:
        yield Repository(http, parse_reference(f"127.0.0.1:{port}/fn:1"), (), logins), seen


async def test_a_signed_redirect_is_followed_byte_for_byte_and_without_the_login():
    async with behind_a_cdn(web.Response(body=BLOB)) as (repository, seen):
        assert await repository.fetch("blobs", BLOB_DIGEST) == BLOB
    assert seen == [(SIGNED, None)]


async def test_a_cdn_that_asks_for_a_login_gets_none_and_its_signature_is_not_shown():
    challenge = web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
    async with behind_a_cdn(challenge) as (repository, seen):
        with pytest.raises(Unreadable, match=r"redirects to 127\.0\.0\.1, which answered 401$"):
            await repository.fetch("blobs", BLOB_DIGEST)
    assert seen == [(SIGNED, None)]


ACR_USER = "00000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"auth": base64.encodebytes(b"robot:" + b"p" * 80).decode()}, [("robot", "p" * 80, "")]),
        ({"auth": ROBOT.encoded.rstrip("=")}, [("robot", "p" * 80, "")]),
        ({"auth": "", "username": "robot", "password": "p"}, [("robot", "p", "")]),
        ({"auth": Login(ACR_USER, "").encoded, "identitytoken": "t"}, [(ACR_USER, "", "t")]),
        *((empty, []) for empty in ({"auth": ""}, {"auth": None}, {}, None)),
    ],
)
def test_a_docker_config_is_read_as_tools_and_people_write_it(entry, expected):
    config = read_config(
        json.dumps({"auths": {"a.example": entry, "b.example": {"auth": "?"}}}).encode(), "c"
    )
    found = stored_logins(config, parse_reference("a.example/fn"))
    assert [(each.username, each.password, each.identity_token) for each in found] == expected
    with pytest.raises(PodshedError, match=r"`auth` of b\.example .* isn't base64"):
        list(stored_logins(config, parse_reference("b.example/fn")))
