"""The choice of a proxy, as Go's ProxyFromEnvironment makes it, and each client behind a real one."""

import asyncio
import socket
import traceback
from contextlib import aclosing

import pytest
from aiohttp import web
from yarl import URL

from podshed.errors import PodshedError
from podshed.inputs.proxy import BadProxy, choose_proxy
from podshed.kube.client import Client
from podshed.kube.config import Config
from podshed.kube.exec import open_exec
from podshed.kube.objects import Json
from podshed.kube.resources import PODS
from podshed.kube.watch import Interrupted, watch
from podshed.sessions.audit import sender
from tests.proxy import forward_proxy
from tests.unit.inputs.authorities import issue
from tests.unit.inputs.servers import DIGEST, agree, digest_from, server_context, serving


def chosen(url, **variables):
    proxy = choose_proxy(URL(url), variables)
    return proxy and str(proxy.url)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost:6443 127.0.0.1 127.9.9.9 [::1] [::ffff:127.0.0.1]", "0.0.0.0 a.localhost a.test."),
        ("corp.test", "corp.test a.b.corp.test:6443 A.Corp.TEST", "xcorp.test corp.test.org corp.test."),
        (".corp.test", "a.corp.test", "corp.test"),
        ("*.corp.test", "a.corp.test", "corp.test"),
        ("corp.test:443", "corp.test a.corp.test:443", "corp.test:6443"),
        (" x , CORP.Test ,,\t10.1.0.0/16 ", "corp.test 10.1.2.3", "y.test y.test."),
        ("x, * ", "corp.test 10.1.2.3 [fd00::1]", ""),
        ("10.1.2.3/16", "10.1.0.1 10.1.255.9:6443 [::ffff:10.1.2.3]", "10.2.0.1 corp.test [fd00::1]"),
        ("fd00::/8", "[fd00::1] [FD12:0::1]:6443", "[2001:db8::1] 10.1.2.3"),
        ("::ffff:10.1.0.0/112", "10.1.2.3", "10.2.0.1"),
        ("10.1.2.3,10.2.0.1:6443", "10.1.2.3:1 10.2.0.1:6443", "10.2.0.1 10.1.2.30"),
        ("FD00:0::1,[fd00::2]:6443", "[fd00::1]:1 [fd00::2]:6443 [fd00::1%25eth0]", "[fd00::2]"),
        (".BÜCHER.test", "a.bücher.test a.xn--bcher-kva.test", "bücher.test"),
        ("x corp.test,*corp.test,https://corp.test,:443,[", "", "corp.test a.corp.test"),
        ("10.*,.2.3,10.0.0.0/33,10.0.0.0/255.0.0.0,10.0.0.0/8:443,[fd00::1]", "", "10.1.2.3 [fd00::1]"),
    ],
)
def test_no_proxy_covers_what_it_covers_in_go(no_proxy, direct, proxied):
    hosts = direct.split() + proxied.split()
    found = [host for host in hosts if chosen(f"https://{host}", HTTPS_PROXY="p:1", NO_PROXY=no_proxy)]
    assert found == proxied.split()


@pytest.mark.parametrize(
    ("scheme", "variables", "proxy"),
    [
        ("https", {"HTTPS_PROXY": "upper:1", "https_proxy": "lower:1"}, "http://upper:1"),
        ("https", {"HTTPS_PROXY": "", "https_proxy": "lower:1"}, "http://lower:1"),
        ("https", {"HTTP_PROXY": "p:1", "ALL_PROXY": "p:1", "Https_Proxy": "p:1"}, None),
        ("http", {"HTTP_PROXY": "plain:1", "HTTPS_PROXY": "p:1"}, "http://plain:1"),
        ("https", {"HTTPS_PROXY": "p:1", "NO_PROXY": "other.test", "no_proxy": "*"}, "http://p:1"),
        ("https", {"HTTPS_PROXY": "p:1", "NO_PROXY": "", "no_proxy": "*"}, None),
        ("https", {"HTTPS_PROXY": "me:p@ss@[fd00::2]:3128"}, "http://[fd00::2]:3128"),
        ("https", {"HTTPS_PROXY": "HTTPS://p/"}, "https://p"),
        ("https", {"HTTPS_PROXY": "socks5://p", "NO_PROXY": "corp.test"}, None),
    ],
)
def test_upper_case_wins_and_a_proxy_needs_no_scheme(scheme, variables, proxy):
    assert chosen(f"{scheme}://corp.test", **variables) == proxy


@pytest.mark.parametrize(
    "setting",
    ["socks5://me:4711@p", "ftp://me:4711@p", "me:4711#x@p", "me:4711/x@p", "me:4711@p:x", "me:[4711@"],
)
def test_a_proxy_that_cannot_be_used_is_named_by_its_variable_and_never_quoted(setting):
    with pytest.raises(BadProxy, match="https_proxy") as caught:
        chosen("https://corp.test", https_proxy=setting)
    assert "4711" not in "".join(traceback.format_exception(caught.value))


def test_a_cgi_request_cannot_choose_the_proxy():
    with pytest.raises(BadProxy, match="CGI"):
        chosen("http://corp.test", HTTP_PROXY="p:1", REQUEST_METHOD="GET")


async def answer(request):
    """Fails if the proxy's login has come through to the server."""
    assert "Proxy-Authorization" not in request.headers
    if request.path.endswith("/exec"):
        stream = web.WebSocketResponse(protocols=["v5.channel.k8s.io"])
        await stream.prepare(request)
        await stream.send_bytes(b"\1hello\n")
        return stream
    if "watch" in request.query:
        return web.Response(text='{"type":"ADDED","object":{}}\n')
    return await agree(request)


def api(port, ca_file):
    return Client(Config(f"https://a.corp.test:{port}", ca=ca_file.read_bytes()))


async def a_request(port, ca_file):
    async with api(port, ca_file) as client:
        return await client.request("GET", "/version", into=Json) == {}


async def a_watch(port, ca_file):
    async with (
        api(port, ca_file) as client,
        aclosing(watch(client, PODS, "x", into=Json, since="1")) as events,
    ):
        if isinstance(event := await anext(events), Interrupted):
            raise event.error
        return event.object == {}


async def an_exec(port, ca_file):
    async with api(port, ca_file) as client, open_exec(client, "shop", "web", "main", ["echo"]) as stream:
        return await stream.read_line() == b"hello"


async def a_pull(port, _):
    return await digest_from(f"a.corp.test:{port}") == DIGEST


async def audit_records(port, ca_file):
    (token := ca_file.with_name("token")).write_text("0123456789abcdef")
    recorder = sender.Recorder(f"https://a.corp.test:{port}/audit", token, ca_file)
    return await asyncio.to_thread(recorder.deliver, b"{}") is None


each_client = pytest.mark.parametrize("sends", [a_request, a_watch, an_exec, a_pull, audit_records])


@pytest.fixture(autouse=True)
def without_name_servers(monkeypatch):
    """A client that went round its proxy would get no further than loopback."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: look_up("127.0.0.1", *rest, **more))


@each_client
@pytest.mark.parametrize("scheme", ["", "https://"])
async def test_each_client_signs_in_to_the_proxy_and_tunnels_through_it(monkeypatch, trust, sends, scheme):
    ca, pair = issue("no keyUsage")
    async with (
        serving(answer, pair) as port,
        forward_proxy(server_context(pair) if scheme else None) as proxy,
    ):
        monkeypatch.setenv("HTTPS_PROXY", scheme + proxy.with_login)
        assert await sends(port, trust(ca))
    assert proxy.hosts == ["a.corp.test"]


@each_client
async def test_each_client_goes_direct_to_a_host_in_no_proxy(monkeypatch, trust, sends):
    ca, pair = issue()
    async with serving(answer, pair) as port, forward_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.with_login)
        monkeypatch.setenv("NO_PROXY", f"x, *.CORP.test:{port}")
        assert await sends(port, trust(ca))
    assert proxy.hosts == []


@each_client
@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("me:hunter2@{}", r"the proxy http://127\.0\.0\.1:\d+ answered 407"),
        ("me:hunter2@127.0.0.1:0", r"can't connect to the proxy 127\.0\.0\.1:0"),
        ("socks5://me:hunter2@{}", "HTTPS_PROXY names a SOCKS proxy"),
    ],
)
async def test_a_proxys_failure_is_named_without_its_password(monkeypatch, trust, sends, setting, complaint):
    monkeypatch.setattr(sender, "_PAUSES", ())
    async with forward_proxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", setting.format(proxy.address))
        with pytest.raises(PodshedError, match=complaint) as caught:
            await sends(1, trust(issue().ca))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_kubeconfigs_proxy_holds_against_no_proxy_and_for_loopback(monkeypatch, scheme):
    monkeypatch.setenv("NO_PROXY", "*")
    ca, pair = issue()
    async with serving(answer, pair if scheme == "https" else None) as port, forward_proxy() as proxy:
        config = Config(f"{scheme}://127.0.0.1:{port}", ca=ca, proxy=f"http://{proxy.with_login}")
        async with Client(config) as client:
            assert await client.request("GET", "/version", into=Json) == {}
    assert proxy.hosts == ["127.0.0.1"]


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("direct", "proxied"), [("registry", "storage"), ("storage", "registry")])
async def test_a_registrys_redirect_gets_a_choice_of_its_own(monkeypatch, trust, scheme, direct, proxied):
    async def redirect(request):
        assert "Proxy-Authorization" not in request.headers
        raise web.HTTPTemporaryRedirect(f"{scheme}://storage.corp.test:{storage}/blob")

    ca, pair = issue()
    trust(ca)
    async with (
        serving(redirect, pair) as port,
        serving(answer, pair if scheme == "https" else None) as storage,
        forward_proxy() as proxy,
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy.with_login)
        monkeypatch.setenv("HTTP_PROXY", proxy.with_login)
        monkeypatch.setenv("NO_PROXY", f"{direct}.corp.test")
        assert await digest_from(f"registry.corp.test:{port}") == DIGEST
    assert proxy.hosts == [f"{proxied}.corp.test"]
