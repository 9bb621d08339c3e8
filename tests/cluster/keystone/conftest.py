import pytest

from tests.cluster.keystone.injector import injecting


@pytest.fixture
def mesh(cluster):
    """Call it to have a mesh's injector work on the test's namespace, before or after podshed's webhook."""
    return lambda *, first=False: cluster.cleanup.enter_context(injecting(cluster, first=first))
