from pathlib import Path

import pytest

from podshed.render.argocd.application import find_repository

URL = {"ARGOCD_APP_SOURCE_REPO_URL": "https://git.example/a"}


def root(tmp_path, environment, *, git, has_policy=False):
    (tmp_path / "repo/apps/web").mkdir(parents=True)
    if git:
        (tmp_path / "repo/.git").mkdir()
    return find_repository(tmp_path / "repo/apps/web", environment, has_policy=has_policy).root


@pytest.mark.parametrize(
    "environment",
    [
        {"ARGOCD_APP_PROJECT_NAME": "retail"},
        *({"ARGOCD_APP_SOURCE_PATH": path} for path in (".", "", "web", "apps/web", "elsewhere")),
        URL,
    ],
)
def test_no_variable_shrinks_a_git_repository(tmp_path, environment):
    assert root(tmp_path, environment, git=True) == tmp_path / "repo"


def test_no_variable_that_is_set_by_hand_gives_a_loose_folder_a_boundary(tmp_path):
    assert root(tmp_path, {"ARGOCD_APP_NAME": "web"}, git=False) == Path("/")


@pytest.mark.parametrize(
    ("environment", "has_policy", "expected"),
    [
        (URL | {"ARGOCD_APP_SOURCE_PATH": "apps/web"}, False, "repo"),
        (URL | {"ARGOCD_APP_SOURCE_PATH": "elsewhere"}, False, "repo/apps/web"),
        (URL, False, "repo/apps/web"),
        ({}, True, "repo/apps/web"),
    ],
)
def test_an_untrusted_copy_always_has_a_boundary(tmp_path, environment, has_policy, expected):
    assert root(tmp_path, environment, git=False, has_policy=has_policy) == tmp_path / expected
