import socket
import traceback

import pytest
from aiohttp import web

from podshed.history.notify.formats import Message
from podshed.history.notify.post import Undelivered, new_session, post
from tests.unit.inputs.authorities import issue
from tests.unit.inputs.servers import agree, serving

MESSAGE = Message([], "application/json", b"{}")


async def failure(secret):
    async with new_session() as http:
        with pytest.raises(Undelivered) as caught:
            await post(http, secret, MESSAGE)
    told = "".join(traceback.format_exception(caught.value))
    assert "s3cr3t" not in told
    assert "127.0.0.1" not in told
    return caught.value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_secret_as_people_save_it_is_read_afresh_for_each_request(tmp_path, encoding):
    seen = []

    async def answer(request):
        seen.append((request.path, request.headers["Authorization"], await request.read()))
        return web.Response(status=202)

    (tmp_path / "authorization").write_text("Bearer t\r\n", encoding)
    async with serving(answer) as port, new_session() as http:
        for path in ("/old", "/new"):
            (tmp_path / "url").write_text(f"\r\nhttp://127.0.0.1:{port}{path}\r\n\r\n", encoding)
            await post(http, tmp_path, MESSAGE)
    assert seen == [("/old", "Bearer t", b"{}"), ("/new", "Bearer t", b"{}")]


@pytest.mark.parametrize(("status", "asked"), [(302, None), (307, None), (404, None), (429, 7), (503, 7)])
async def test_a_redirect_is_not_followed_and_no_answer_is_quoted(tmp_path, status, asked):
    paths = []

    async def answer(request):
        paths.append(request.path)
        return web.Response(
            status=status, text=str(request.url), headers={"Location": "/other", "Retry-After": "7"}
        )

    async with serving(answer) as port:
        (tmp_path / "url").write_text(f"http://127.0.0.1:{port}/s3cr3t")
        error = await failure(tmp_path)
    assert (paths, error.status, error.asked_wait) == (["/s3cr3t"], status, asked)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "has no key url"),
        ("s3cr3t", "not one address"),
        ("ftp://127.0.0.1/s3cr3t", "not one address"),
        ("http://[s3cr3t", "not one address"),
        ("http://127.0.0.1:s3cr3t/", "not one address"),
        ("http://127.0.0.1:{port}/s3cr3t\nhttp://127.0.0.1:{port}/", "not one address"),
        ("http://me:s3cr3t@127.0.0.1:{port}/s3cr3t", "Connection refused"),
    ],
)
async def test_a_bad_url_is_explained_and_not_quoted(tmp_path, url, cause):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        (tmp_path / "url").write_text(url.format(port=deaf.getsockname()[1]))
        assert cause in str(await failure(tmp_path))


async def test_a_private_ca_is_trusted_only_once_it_is_in_the_secret(tmp_path):
    issued = issue()
    async with serving(agree, issued.chain_and_key) as port, new_session() as http:
        (tmp_path / "url").write_text(f"https://127.0.0.1:{port}/s3cr3t")
        assert "ca.crt" in str(await failure(tmp_path))
        (tmp_path / "ca.crt").write_bytes(issued.ca)
        await post(http, tmp_path, MESSAGE)
