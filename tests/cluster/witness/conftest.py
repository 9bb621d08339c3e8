import pytest


@pytest.fixture(autouse=True)
def _installed(podshed):
    """Every test here needs the release."""
