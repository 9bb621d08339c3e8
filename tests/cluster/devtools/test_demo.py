"""The demo checks each command's output as it goes, and fails if the story isn't true."""

import sys

import pytest

from devtools import demo
from devtools.layout import CHECKOUT
from devtools.manual import picture
from tests.cluster.harness import run

LAST_WORDS = {
    "sessions": "evicted: entered by admin",
    "incident": "out of quarantine",
    "keystone": "report-now",
    "functions": "tagged latest",
    "render": "team: checkout",
    "actions": '"job":"migrate-',
}


@pytest.mark.parametrize("part", demo.PARTS)
def test_the_demo_plays_to_its_end(part, podshed):
    # Not through ./dev, which would upgrade the release under the other tests.
    play = f"from devtools import demo; demo.play({part!r})"
    output = run(sys.executable, "-c", play, cwd=CHECKOUT, timeout=400).stdout
    assert LAST_WORDS[part] in output
    if part == "sessions":
        assert "/www/index.html" in picture.draw(output)
