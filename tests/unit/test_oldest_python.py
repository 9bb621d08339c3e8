"""What works on the Python that runs these tests, but not on the oldest that podshed supports."""

import re
from pathlib import Path

import podshed


def test_no_pattern_has_a_possessive_group():
    """Before 3.11.5, such a group that fails part-way keeps what it has consumed."""
    sources = list(Path(podshed.__file__).parent.rglob("*.py"))
    assert sources
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
