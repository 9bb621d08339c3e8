from contextlib import ExitStack
from functools import partial

import pytest

from tests.cluster.render.sites import start_site


@pytest.fixture
def serve(tmp_path_factory):
    with ExitStack() as cleanup:
        yield partial(start_site, cleanup, tmp_path_factory)


@pytest.fixture
def no_remote(tmp_path):
    (tmp_path / "no-remote.yaml").write_text("remote: false\n")
    return f"--policy={tmp_path / 'no-remote.yaml'}"
