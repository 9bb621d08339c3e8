import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given

from podshed.errors import PodshedError
from podshed.render.helm import files as chart_files
from podshed.render.helm.chart import prepare
from tests.unit.damage import damaged
from tests.unit.render.helm.charts import chart, listing, needs, packaged, tgz
from tests.unit.render.test_damaged_input import context_of

REMOTE = "https://charts.example"


def refusal_of(files):
    with context_of(files) as context, pytest.raises(PodshedError) as raised:
        prepare(context, context.repository.app)
    return str(raised.value)


def names_in(files):
    with context_of(files) as context:
        whole = prepare(context, context.repository.app)()
        return {str(path.relative_to(whole)) for path in whole.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            chart("app", "web", needs("db", "", "2.0.0")) | chart("app/charts/db", "db"),
            "the dependency db of app is not in its charts/ folder, which has 1.0.0 but not 2.0.0",
        ),
        (
            chart("app", "web", needs("db", "file://../db", "2.0.0", alias="store")) | chart("db", "db"),
            "the dependency db (as store) of app must be db 2.0.0, but its repository has db 1.0.0",
        ),
        (chart("app", "web", needs("db", "file://../db")) | chart("db", "other"), "has other 1.0.0"),
        (
            chart("app", "web")
            | chart("db", "db")
            | {"app/charts/api.tgz": packaged("api", needs("db", "file://../db"))},
            "the dependency db of app/charts/api.tgz is not in its charts/ folder",
        ),
        (
            chart("app", "web", needs("db", REMOTE, "2.x"))
            | {"app/Chart.lock": listing(needs("db", REMOTE))},
            "the lock file is out of date",
        ),
        (
            chart(
                "app", "web", needs("db", "file://../one", alias="a"), needs("db", "file://../two", alias="b")
            )
            | chart("one", "db")
            | chart("two", "db")
            | {"two/values.yaml": "size: 2"},
            "Helm can't tell them apart",
        ),
        (
            chart("app", "web") | {"app/charts/db.tgz": "version 1\noid sha256:0\n"},
            "db.tgz is not a chart archive",
        ),
        (chart("app", "web") | {"app/charts/db.tgz": packaged("db")[:-30]}, "db.tgz is not a chart archive"),
        (chart("app", "web") | {"app/loop": Path()}, "loop is a symlink to a folder that holds it"),
        (chart("app", "web") | {"app/gone": Path("nowhere")}, "gone is a symlink to nothing"),
        (chart("app", "web") | {"app/.helmignore": "*.md\n!README.md"}, ".helmignore leaves out Chart.yaml"),
        (chart("app", "web") | {"app/.helmignore": "\ndocs/**"}, ".helmignore:2: Helm has no `**`"),
        (chart("app", "web", *[needs("db", REMOTE)] * 1001), "more than 1,000 dependencies"),
    ],
)
def test_a_chart_that_cannot_be_rendered_as_asked_is_refused_before_anything_runs(files, message):
    assert message in refusal_of(files)


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_ARCHIVE_BYTES", "b.tgz unpacks"), ("MAX_UNPACKED_BYTES", "archives unpack")]
)
def test_archives_that_unpack_to_too_much_are_refused(monkeypatch, limit, message):
    monkeypatch.setattr(chart_files, limit, 2**20)
    large = tgz(chart("b", "b") | {"b/zeros": bytes(2**20)})
    assert message in refusal_of(chart("app", "web") | {"app/charts/b.tgz": large})


def test_what_is_ignored_is_not_looked_at(monkeypatch):
    monkeypatch.setattr(chart_files, "MAX_COPIED_FILES", 10)
    clutter = {f"app/node_modules/{number}.js": "" for number in range(20)}
    links = {"app/result": Path("../../work"), "app/gone": Path("nowhere"), "app/node_modules/up": Path("/")}
    rules = {
        "app/.helmignore": "\ufeff# built\r\nnode_modules/\r\n\r\n /result \r\ngone\r\n",
        "app/.git/config": "",
    }
    assert names_in(chart("app", "web") | clutter | links | rules) == {
        ".helmignore",
        "Chart.yaml",
        "a.yaml",
        "templates/map.yaml",
    }


def test_an_archives_paths_are_never_unpacked():
    odd = tgz(
        chart("api", "api", needs("db", "", ""))
        | {"api/../../../../escaped": "", "api/charts/db.tgz": packaged("db")}
    )
    with context_of(chart("app", "web") | {"app/charts/api.tgz": odd}) as context:
        assert (prepare(context, context.repository.app)() / "charts/api.tgz").read_bytes() == odd
        assert not list(context.scratch.rglob("escaped"))


ABOUT = {"name": "app", "dependencies": [needs("base", "file://../base", "1.x", condition="a.b", tags=["c"])]}


@given(damaged(ABOUT), damaged({"dependencies": [{"name": "base", "version": "1.0.0"}]}))
def test_a_damaged_chart_or_lock_file_is_understood_or_refused_in_words(about, lock):
    files = {"app/Chart.yaml": json.dumps(about), "app/Chart.lock": json.dumps(lock)} | chart("base", "base")
    with context_of(files) as context, suppress(PodshedError):
        assert prepare(context, context.repository.app)().is_relative_to(context.scratch / "work")
