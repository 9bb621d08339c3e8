from pathlib import Path

import pytest

from podshed.errors import PodshedError
from podshed.render.helm.values import assignment, values_files
from podshed.render.repository import Repository
from tests.unit.render.apps import write


@pytest.fixture
def repository(tmp_path):
    names = [
        "app/a.yaml",
        "app/env/b.yaml",
        "app/env/a.yaml",
        "app/env/eu/c.yaml",
        "top.yaml",
        "../outside/key.yaml",
    ]
    root = write(tmp_path / "repo", dict.fromkeys(names, "") | {"app/link": Path("../../outside")})
    return Repository(root, root / "app")


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (["a.yaml", "/top.yaml", "../top.yaml"], ["a.yaml", "../top.yaml"]),
        (["env/*.yaml"], ["env/a.yaml", "env/b.yaml"]),
        (["env/*.yaml", "env/a.yaml"], ["env/b.yaml", "env/a.yaml"]),
        (["/app/env/**/[bc].yaml"], ["env/b.yaml", "env/eu/c.yaml"]),
    ],
)
def test_values_files_are_found_as_argo_cd_finds_them(repository, given, found):
    assert [repository.name(path) for path in values_files(tuple(given), repository)] == found


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("../../outside/key.yaml", "is outside the repository"),
        ("/../outside/*.yaml", "is outside the repository"),
        ("link/key.yaml", "through a symlink"),
        ("*/k*.yaml", "^link leads out of the repository"),
        ("https://values.example/a.yaml", "an address is not allowed"),
        ("-", "- does not exist"),
        ("env", "env is not a file"),
        ("*.json", "matches no file"),
        ("a\0", "is not a path"),
    ],
)
def test_values_files_stay_in_the_repository(repository, given, message):
    with pytest.raises(PodshedError, match=message):
        values_files((given,), repository)


@pytest.mark.parametrize("name", ["", "a=1,b", "a,b", "a=", "a\\", "a\\\\=b", "a\0"])
def test_a_parameters_name_holds_no_assignment(name):
    with pytest.raises(PodshedError, match="in `helm-parameters`"):
        assignment(name, "1")
