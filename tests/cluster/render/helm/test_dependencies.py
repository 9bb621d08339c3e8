import pytest

from tests.cluster.render.helm.servers import publish, start, versions_in
from tests.unit.render.apps import ARGOCD, attempt, parameters, refusal, rendered
from tests.unit.render.helm.charts import app_for, chart, listing, needs, packaged


@pytest.fixture
def site(serve):
    site = start(serve)
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        publish(site, "db", version, packaged("db", version=version))
    return site


def test_dependencies_are_supplied_inside_folders_archives_and_remote_charts(tmp_path, site):
    publish(site, "api", "1.0.0", packaged("api", needs("db", site.url, "1.1.0", alias="of-remote")))
    files = (
        chart("app/chart", "web", needs("api", site.url))
        | chart("app/chart/charts/folder", "folder", needs("near", "file://../../../../near"))
        | chart("near", "near")
        | {"near/requirements.yaml": listing(needs("db", site.url, "^1.0.0", alias="of-near"))}
        | {"near/requirements.lock": listing(needs("db", site.url))}
        | {"app/chart/charts/a.tgz": packaged("packed", needs("db", site.url, "2.x", alias="of-packed"))}
        | {"app/chart/.helmignore": "dep*.tgz"}
    )
    found = versions_in(rendered(app_for(tmp_path, files), env=ARGOCD))
    present = dict.fromkeys(["web", "api", "folder", "near", "packed"], "1.0.0")
    assert found == present | {"of-remote": "1.1.0", "of-near": "1.0.0", "of-packed": "2.0.0"}
    assert site.asked.count("/index.yaml") == 1

    remote = app_for(tmp_path, {}, chart="api", repo=site.url)
    assert versions_in(rendered(remote)) == {"api": "1.0.0", "of-remote": "1.1.0"}


def test_each_alias_gets_its_own_version_though_the_ranges_overlap(tmp_path, site):
    ranges = {"old": "1.0.0", "minor": "^1.0.0", "any": "*", "unsaid": ""}
    files = chart(
        "app/chart", "web", *(needs("db", site.url, each, alias=name) for name, each in ranges.items())
    )
    found = versions_in(rendered(app_for(tmp_path, files)))
    assert found == {"web": "1.0.0", "old": "1.0.0", "minor": "1.1.0", "any": "2.0.0", "unsaid": "2.0.0"}


@pytest.mark.parametrize(("asked", "locked"), [("1.1.0", None), ("^1.0.0", "1.1.0")])
def test_another_version_in_charts_is_replaced_and_named(tmp_path, site, no_remote, asked, locked):
    files = chart("app/chart", "web", needs("db", site.url, asked)) | {
        "app/chart/charts/db.tgz": packaged("db")
    }
    lock = {"app/chart/Chart.lock": listing(needs("db", site.url, locked))} if locked else {}
    app = app_for(tmp_path, files | lock)
    done = attempt(app)
    assert versions_in(done.stdout) == {"web": "1.0.0", "db": "1.1.0"}
    assert "chart/charts/db.tgz (db 1.0.0) is left out" in done.stderr
    assert "the dependency db of chart is remote" in refusal(app, no_remote)


def test_a_dependency_that_is_switched_off_is_not_fetched(tmp_path, site, no_remote):
    optional = needs("db", site.url, condition="db.enabled"), needs("gone", "file://../gone", tags=["extra"])
    files = chart("app/chart", "web") | {"app/chart/charts/api.tgz": packaged("api", *optional)}
    app = app_for(tmp_path, files, valuesInline={"api": {"db": {"enabled": False}}, "tags": {"extra": False}})
    assert (set(versions_in(rendered(app, no_remote))), site.asked) == ({"web", "api"}, [])

    switched = parameters(helm_parameters={"api.db.enabled": "true"})
    assert set(versions_in(rendered(app, env=ARGOCD | switched))) == {"web", "api", "db"}
    switched = parameters(helm_parameters={"tags.extra": "true"})
    assert "the dependency gone of chart/charts/api.tgz" in refusal(app, env=ARGOCD | switched)


def test_a_missing_charts_own_values_count_for_its_condition_and_for_others(tmp_path):
    dependencies = [
        needs("a", "file://../../a", condition="a.enabled", tags=["extra"]),
        needs("b", "file://../../b", condition="b.enabled"),
        needs("c", "file://../../c", condition="b.withC"),
    ]
    files = chart("app/chart", "web", *dependencies) | chart("a", "a") | chart("b", "b") | chart("c", "c")
    files |= {"a/values.yaml": "enabled: true", "b/values.yaml": "withC: false"}
    app = app_for(tmp_path, files, valuesInline={"tags": {"extra": False}, "b": {"enabled": False}})
    assert set(versions_in(rendered(app))) == {"web", "a"}
