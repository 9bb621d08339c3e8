"""Fixtures for tests on the local cluster. docs/contributing.md says which to ask for."""

import os

import pytest

from devtools import image, release, tools
from tests.cluster.harness.installation import changing, using
from tests.cluster.harness.namespace import own_namespace
from tests.cluster.harness.nodes import several_nodes


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"installation", "module_installation", "module_nodes"} & set(item.fixturenames):
            item.add_marker(pytest.mark.exclusive)


@pytest.fixture(scope="session", autouse=True)
def _on_the_local_cluster():
    # Anywhere else, kubectl would reach whichever cluster the developer uses.
    if "DEV_REGISTRY" not in os.environ:
        pytest.skip("needs the local cluster: use ./dev test, or ./dev run pytest")
    with pytest.MonkeyPatch.context() as patch:
        # No public host is in reach, and reading the machine's CAs costs each podshed command 0.1 s.
        patch.setenv("SSL_CERT_FILE", os.devnull)
        patch.setenv("GOGC", tools.GOGC)
        yield


def _at_both_scopes(name, manager):
    def fixture():
        with manager() as value:
            yield value

    return pytest.fixture(fixture, name=name), pytest.fixture(fixture, name=f"module_{name}", scope="module")


cluster, module_cluster = _at_both_scopes("cluster", own_namespace)
podshed, module_podshed = _at_both_scopes("podshed", using)
installation, module_installation = _at_both_scopes("installation", changing)


@pytest.fixture(scope="module")
def module_nodes():
    with several_nodes() as nodes:
        yield nodes


@pytest.fixture(scope="session")
def podshed_image():
    """The image that the last ./dev up installed."""
    return release.image()


@pytest.fixture(scope="session")
def argocd_image():
    """The Dockerfile's argocd target, built from the working tree."""
    return image.build("argocd")
