"""Strategies for documents that are nearly right, which reach deeper into a parser than random ones."""

import copy

from hypothesis import strategies as st

_AWKWARD = ["", "\0", "..", "/", "\n", "!", "\\", "[", "{a", "x" * 5000, "9" * 30, "٣", "file://..", "List"]
_SCALARS = st.none() | st.booleans() | st.integers() | st.sampled_from(_AWKWARD) | st.text(max_size=8)
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def _places(value):
    """Each (container, key) in it."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *_places(value[key])]]


@st.composite
def damaged(draw, document):
    """A copy in which one value, at any depth, is another or is missing."""
    document = copy.deepcopy(document)
    places = _places(document)
    container, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 5)):
        container[key] = draw(_VALUES)
    else:
        del container[key]
    return document
