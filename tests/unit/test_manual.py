"""What can be checked in the written pages of the manual."""

import json
import re
import subprocess
import typing

import pytest

from devtools.layout import CHART_SOURCE, CHECKOUT
from podshed import __version__
from podshed.marks import keys
from podshed.marks.records import EndedBy

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/*/*.md")])
REFERENCE = CHECKOUT / "docs/reference"


def prose(path):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text())


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (to, anchor)
        for to, anchor in links(page)
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert broken == []


def test_every_page_is_in_an_index():
    indexed = {to for index in (CHECKOUT, REFERENCE) for to, _ in links(index / "README.md")}
    assert set(CHECKOUT.glob("docs/**/*.md")) - indexed == set()


def test_messages_and_comments_name_pages_that_exist():
    search = [
        "grep",
        "-rhoIE",
        r"docs/[a-z/-]+\.md",
        "src",
        "charts",
        "deploy",
        "examples",
        "devtools",
        "bench",
    ]
    named = subprocess.run(search, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in named if not (CHECKOUT / name).exists()] == []


def test_every_mark_and_every_value_that_it_can_have_is_documented():
    marks = [
        *keys.LABELS,
        keys.REASON,
        *keys.HOLD_KEYS,
        keys.DONE_BY,
        keys.EVICT_AT,
        keys.BLOCKED,
        keys.STATE,
    ]
    words = [*(mark.removeprefix("podshed.dev/") for mark in marks), *keys.TAINTS, *typing.get_args(EndedBy)]
    page = (REFERENCE / "sessions.md").read_text()
    assert [
        word for word in [*words, "deletion", "summary", "withdrawal", "clear"] if f"`{word}`" not in page
    ] == []


def test_every_value_of_the_charts_schema_is_documented():
    schema = json.loads((CHART_SOURCE / "values.schema.json").read_text())["properties"]
    names = [f"{top}.{key}" for top in schema for key in schema[top].get("properties", ())]
    documented = "".join((REFERENCE / f"{page}.md").read_text() for page in ("values", "eviction", "install"))
    missing = [name for name in [*schema, *names] if f"`{name}" not in documented]
    assert [name for name in missing if f"`{name.removeprefix('policy.')}`" not in documented] == []


def test_the_images_in_the_manual_have_this_releases_tag():
    tags = {
        tag
        for page in PAGES
        for tag in re.findall(r"podshed(?:-argocd)?(?::|, newTag: )(\d[\d.]*\d)", page.read_text())
    }
    assert tags == {__version__}
