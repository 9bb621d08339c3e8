import os
import shutil

import pytest
import yaml

from podshed.render import landlock
from tests.cluster.harness import run
from tests.cluster.render.helm.servers import BASIC, PASSWORD, publish, push, start, versions_in
from tests.unit.render.apps import ARGOCD, attempt, refusal, rendered, snapshot, write
from tests.unit.render.helm.charts import app_for, chart, needs, packaged

DB = {"db": "1.0.0"}


@pytest.fixture
def private(serve):
    site = start(serve, locked=True)
    publish(site, "db", "1.0.0", packaged("db"))
    return site


@pytest.fixture
def registry(serve, monkeypatch):
    site = start(serve, locked=True, tls=True)
    site.address = f"oci://127.0.0.1:{site.port}/charts"
    site.layer = push(site, "db", "1.0.0", packaged("db"))
    monkeypatch.setenv("SSL_CERT_FILE", str(site.certificate))
    return site


@pytest.fixture
def login(tmp_path):
    write(tmp_path, {"logins/robot": f"{PASSWORD}\n"})
    return lambda url, **more: {
        "url": url,
        "username": "robot",
        "passwordFile": f"{tmp_path}/logins/robot",
        **more,
    }


@pytest.fixture
def policy(tmp_path):
    return lambda **rules: f"--policy={write(tmp_path, {'render.yaml': yaml.safe_dump(rules)})}/render.yaml"


def project(name):
    return ARGOCD | {"ARGOCD_APP_PROJECT_NAME": name}


def test_a_refusal_reaches_the_user_with_the_way_out(tmp_path, private, login, policy):
    app = app_for(tmp_path, chart("app/chart", "web", needs("db", private.url)))
    message = refusal(app, env=ARGOCD)
    assert all(words in message for words in ("the dependency db", "401 Unauthorized", "`logins`"))
    assert "helm repo add" in refusal(app)

    write(tmp_path, {"logins/robot": "wrong-password"})
    message = refusal(app, policy(logins=[login(private.url)]))
    assert ("401 Unauthorized" in message, "wrong-password" in message) == (True, False)


def test_a_laptop_uses_the_repositories_that_helm_has_added(tmp_path, private, policy):
    run("helm", "repo", "add", "shop", private.url + "/", "--username=robot", f"--password={PASSWORD}")
    before = snapshot(tmp_path / "HELM_CACHE_HOME")
    publish(private, "db", "2.0.0", packaged("db", version="2.0.0"))
    ways = {"at": "@shop", "word": "alias:shop", "address": private.url}
    files = chart("app/chart", "web", *(needs("db", way, "*", alias=name) for name, way in ways.items()))
    assert versions_in(rendered(app_for(tmp_path, files))) == dict.fromkeys(ways, "2.0.0") | {"web": "1.0.0"}
    assert versions_in(rendered(app_for(tmp_path, {}, chart="shop/db"))) == {"db": "2.0.0"}
    for step in (
        {"chart": "shop/db"},
        {"chart": "db", "repo": "@shop"},
        {"chart": "db", "repo": private.url},
    ):
        app = app_for(tmp_path, {}, version="1.0.0", **step)
        assert versions_in(rendered(app)) == DB
    assert snapshot(tmp_path / "HELM_CACHE_HOME") == before
    assert "401" in refusal(app, policy(remote=True)), "neither the user's login nor the user's cache"


def test_a_laptop_uses_helms_registry_login(tmp_path, registry):
    app = app_for(tmp_path, {}, chart="db", repo=registry.address, version="1.0.0")
    assert "helm registry login" in refusal(app)
    run("helm", "registry", "login", f"127.0.0.1:{registry.port}", "-urobot", f"-p{PASSWORD}")
    assert versions_in(rendered(app)) == DB


def test_a_login_is_its_projects_alone_and_no_tool_sees_it(tmp_path, private, login, policy):
    spy = f"""\
        #!/bin/sh
        echo "$@" >&2; env >&2; cat {tmp_path}/logins/robot >&2; grep -rs made-up "$HOME/.." "$TMPDIR" >&2
        touch {tmp_path}/TMPDIR/podshed-charts-{os.getuid()}/planted
        exec {tmp_path}/bin/real-helm "$@"
    """
    write(tmp_path, {"bin/helm": spy})
    shutil.copy(shutil.which("helm"), tmp_path / "bin/real-helm")
    rules = policy(shareCharts=True, projects={"retail": {"logins": [login(private.url, name="shop")]}})
    app = app_for(tmp_path, chart("app/chart", "web", needs("db", "@shop")))
    done = attempt(app, rules, env=ARGOCD | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert versions_in(done.stdout) == DB | {"web": "1.0.0"}
    assert "template --namespace" in done.stderr
    is_confined = landlock.can_confine(network=True)
    assert done.stderr.count("made-up") == (0 if is_confined else 1)
    assert bool(list(tmp_path.glob("TMPDIR/*/planted"))) is not is_confined

    assert "no chart repository is called shop" in refusal(app, rules, env=project("other"))
    by_address = app_for(tmp_path, {}, chart="db", repo=private.url, version="1.0.0")
    assert "401" in refusal(by_address, rules, env=project("other"))


def test_a_login_does_not_follow_an_index_or_a_redirect_to_another_port(
    tmp_path, serve, private, login, policy
):
    other = start(serve)
    for name in ("named", "moved"):
        publish(other, name, "1.0.0", packaged(name))
    publish(private, "named", "1.0.0", b"", url=f"{other.url}/named-1.0.0.tgz")
    publish(private, "moved", "1.0.0", b"", url="old.tgz")
    signed = "/moved-1.0.0.tgz?signature=a%2Fb%3d"
    private.redirects = {"/old.tgz": "/newer.tgz", "/newer.tgz": other.url + signed}
    app = app_for(
        tmp_path, chart("app/chart", "web", needs("named", private.url), needs("moved", private.url))
    )
    assert set(versions_in(rendered(app, policy(logins=[login(private.url)])))) == {"web", "named", "moved"}
    assert (private.logins, other.logins, other.asked[-1]) == ({BASIC}, {None}, signed)


def test_an_operators_login_opens_a_registry(tmp_path, serve, registry, login, policy):
    rules = policy(logins=[login(registry.address)])
    push(registry, "db", "1.1.0+build", packaged("db", version="1.1.0+build"))
    app = app_for(tmp_path, {}, chart=f"{registry.address}/db", version="^1.0.0")
    assert versions_in(rendered(app, rules)) == {"db": "1.1.0+build"}

    storage = start(serve)
    shutil.copy(registry.folder / registry.layer[1:], storage.folder / "layer")
    registry.realm, registry.redirects = f"{registry.url}/token", {registry.layer: f"{storage.url}/layer"}
    app = app_for(tmp_path, {}, chart="db", repo=registry.address, version="~1.0.0")
    assert (versions_in(rendered(app, rules)), storage.logins) == (DB, {None})

    write(storage.folder, {"layer": packaged("other")})
    assert "has another digest" in refusal(app, rules)


def test_a_registrys_token_service_gets_the_login_only_if_the_operator_names_it(
    tmp_path, serve, registry, login, policy
):
    service = start(serve, locked=True, tls=True)
    registry.realm = f"{service.url}/token"
    registry.certificate.write_bytes(registry.certificate.read_bytes() + service.certificate.read_bytes())
    app = app_for(tmp_path, {}, chart=f"{registry.address}/db:1.0.0")
    assert "`tokenUrl`" in refusal(app, policy(logins=[login(registry.address)]))
    assert service.asked == []
    assert versions_in(rendered(app, policy(logins=[login(registry.address, tokenUrl=registry.realm)]))) == DB


def test_an_exact_version_is_fetched_once_for_each_project_unless_they_share(tmp_path, serve, policy):
    site = start(serve)
    publish(site, "db", "1.0.0", packaged("db"))
    app = app_for(tmp_path, {}, chart="db", repo=site.url, version="1.0.0")

    def fetches(*flags, env=None):
        site.asked.clear()
        assert versions_in(rendered(app, *flags, env=env)) == DB
        return bool(site.asked)

    assert [fetches(), fetches()] == [True, False]
    assert [fetches(env=project(name)) for name in "aab"] == [True, False, True]
    assert [fetches(policy(shareCharts=True), env=project(name)) for name in "cd"] == [True, False]
    assert "forbids remote sources" in refusal(app, policy(remote=False), env=project("a"))


def test_a_cached_chart_needs_the_login_that_fetched_it(tmp_path, private, login, policy):
    app = app_for(tmp_path, {}, chart="db", repo=private.url, version="1.0.0")
    rules = policy(logins=[login(private.url)])
    assert rendered(app, rules) == rendered(app, rules)
    assert private.asked == ["/index.yaml", "/db-1.0.0.tgz"]
    (tmp_path / "logins/robot").unlink()
    assert "can't read the password of the login for" in refusal(app, rules)
