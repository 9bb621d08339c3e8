import shutil
import subprocess

import pytest
import yaml

from podshed.errors import PodshedError
from podshed.render.kpt.kptfile import KptFunction
from podshed.yamltext.decoder import decode
from tests.unit.render.apps import by_name, config_map, refusal, rendered, write

LOCAL = {"config.kubernetes.io/local-config": "true"}


def kptfile(name, **pipeline):
    metadata = {"name": name, "annotations": LOCAL}
    return yaml.safe_dump(
        {"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": metadata, "pipeline": pipeline}
    )


@pytest.fixture
def package(tmp_path):
    scripts = {
        name: f"#!/bin/sh\nsed 's/trail: [a-z-]*/&-{name}/'\n" for name in ("inner", "outer", "some", "check")
    }
    scripts["setter"] = "#!/bin/sh\nsed 's/old # kpt-set/new # kpt-set/'\n"
    run = {name: {"exec": str(tmp_path / name)} for name in scripts}
    some = run["some"] | {"selectors": [{"kind": "ConfigMap"}], "exclude": [{"name": "b"}]}
    write(tmp_path, scripts)
    files = {
        "Kptfile": kptfile(
            "top",
            mutators=[run["outer"] | {"configPath": "config.yaml"}, some, run["setter"]],
            validators=[run["check"]],
        ),
        "config.yaml": config_map("config", **LOCAL),
        "a.yaml": config_map("a", "\n  trail: a\n  value: old # kpt-set: ${value}"),
        "folder/b.yaml": config_map("b", "\n  trail: b"),
        "sub/Kptfile": kptfile("sub", mutators=[run["inner"]]),
        "sub/c.yaml": config_map("c", "\n  trail: c"),
        ".krmignore": "ci/\n",
        "ci/jobs.yaml": "not: a resource\n",
    }
    return write(tmp_path / "package", files), [f"--allow-exec={each['exec']}" for each in run.values()]


def test_subpackages_come_first_and_selectors_setters_and_validators_work(package):
    folder, flags = package
    assert {name: each["data"] for name, each in by_name(rendered(folder, *flags)).items()} == {
        "a": {"trail": "a-outer-some", "value": "new"},
        "b": {"trail": "b-outer"},
        "c": {"trail": "c-inner-outer-some"},
    }


@pytest.mark.skipif(not shutil.which("kpt"), reason="needs kpt")
def test_kpt_itself_renders_the_same_resources(package):
    folder, flags = package
    ours = by_name(rendered(folder, *flags))
    command = ["kpt", "fn", "render", "--allow-exec", "--output=unwrap"]
    theirs = by_name(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)
    assert ours == {name: each for name, each in theirs.items() if name not in ("top", "sub", "config")}


def test_a_failing_validator_is_named(tmp_path):
    write(
        tmp_path,
        {
            "Kptfile": kptfile("top", validators=[{"exec": "false", "name": "gate"}]),
            "a.yaml": config_map("a"),
        },
    )
    assert "gate in Kptfile: the function exited with code 1" in refusal(tmp_path, "--allow-exec=false")
    assert "not on the operator's list" in refusal(tmp_path)


def test_a_kptfile_with_functions_beside_a_kustomization_is_ambiguous(tmp_path):
    write(
        tmp_path,
        {"Kptfile": kptfile("top", mutators=[{"image": "a"}]), "kustomization.yaml": "resources: []"},
    )
    assert "both a kustomization and a Kptfile" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("entry", "image"),
    [
        ("image: set-labels:v1", "ghcr.io/kptdev/krm-functions-catalog/set-labels:v1"),
        ("{image: 'host:5000/fn:old', tag: v2}", "host:5000/fn:v2"),
        ("{image: 'host:5000/fn', tag: v2}", "host:5000/fn:v2"),
    ],
)
def test_images_are_named_as_kpt_names_them(entry, image):
    assert decode(entry, "Kptfile", KptFunction).as_step().image == image


def test_a_range_of_versions_is_refused():
    with pytest.raises(PodshedError, match="exact `tag`"):
        decode("{image: a, tag: '~1.2'}", "Kptfile", KptFunction)
