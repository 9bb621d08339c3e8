"""The generated pages of the manual. They need the real Helm."""

import pytest

from devtools.manual import pages


@pytest.mark.parametrize("path", pages.GENERATED, ids=lambda path: path.name)
def test_a_generated_page_is_up_to_date(path):
    assert path.read_text() == pages.GENERATED[path](), "it is stale: run ./dev docs"
