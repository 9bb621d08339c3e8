"""The same packages through podshed and the real `kpt fn render`."""

import random
import shutil
import subprocess

import pytest
import yaml

from tests.cluster.harness import run
from tests.unit.render.apps import rendered, write
from tests.unit.render.kpt.packages import ALLOW, CASES, LOCAL, PATH, does, kptfile, resource, trails

pytestmark = [
    pytest.mark.may_skip("kpt is in neither Debian nor conda-forge"),
    pytest.mark.skipif(not shutil.which("kpt"), reason="kpt isn't installed"),
]

FILES = ("a.yaml", "b.yml", "m/a.yaml", "m-n.yaml", ".h/z.yaml")
CONFIGS = ("config.yaml", "m/config.yaml")
VERBS = ("stamp", "configure", "label", "rename", "drop", "reverse", "names", "places")


def kpt(app, start):
    command = ["kpt", "fn", "render", "--allow-exec", "--output=unwrap", app]
    return subprocess.run(command, cwd=start, capture_output=True, text=True, timeout=60)


def for_the_cluster(objects):
    """kpt prints every item, and leaves it to `kpt live apply` to pass over these."""
    for each in objects:
        metadata = each.get("metadata", {})
        group = each.get("apiVersion", "").partition("/")[0]
        inventory = "cli-utils.sigs.k8s.io/inventory-id" in metadata.get("labels", {})
        if group in ("", "kpt.dev", "builtin", "kustomize.config.k8s.io") or inventory:
            continue
        if not LOCAL.items() <= metadata.get("annotations", {}).items():
            yield from each.get("items", [each])


def objects_in(manifests):
    return list(yaml.load_all(manifests, yaml.CSafeLoader))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_kpt_gives_what_the_unit_tests_expect(tmp_path, case):
    app = write(tmp_path / "repository/app", case.files)
    done = kpt(app, app.parent / case.start)
    assert done.returncode == 0, done.stderr
    assert trails(for_the_cluster(objects_in(done.stdout))) == list(case.trails.items())


def draw_object(rng, name, **metadata):
    metadata |= rng.choice([{}, {"namespace": "shop"}]) | rng.choice([{}, {"labels": {"tier": "web"}}])
    api_version, kind = rng.choice([("v1", "ConfigMap"), ("example.com/v1", "Widget")])
    return resource(api_version, kind, name, metadata=metadata, data={"trail": name})


def draw_selector(rng, package):
    fields = {
        "apiVersion": rng.choice(["v1", "kpt.dev/v1"]),
        "kind": rng.choice(["ConfigMap", "Widget"]),
        "name": f"{package}{rng.randrange(4)}",
        "namespace": "shop",
        "labels": {"tier": rng.choice(["web", "db"])},
        "annotations": rng.choice([{**LOCAL}, {PATH: rng.choice(FILES)}]),
    }
    return dict(rng.sample(sorted(fields.items()), rng.choice([0, 1, 1, 1, 1, 2])))


def draw_function(rng, package, number):
    verb = rng.choice(VERBS)
    words = {"configure": "", "reverse": "", "label": "db", "drop": f"{package}{rng.choice('01c')}"}
    more = rng.choice([{}, {"configMap": {"trail": "inline"}}, *({"configPath": each} for each in CONFIGS)])
    for key in ("selectors", "exclude"):
        more[key] = [draw_selector(rng, package) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    return does(f"{verb} {words.get(verb, f'{package}-{verb}{number}')}", **more)


def draw_package(rng, name, depth):
    functions = [draw_function(rng, name, number) for number in range(rng.randrange(3 if depth else 7))]
    validators = [draw_function(rng, name, 9)] if rng.random() < 0.3 else []
    files = {"Kptfile": kptfile(*functions, name=name, validators=validators)}
    for number, file in enumerate(CONFIGS):
        files[file] = draw_object(rng, f"{name}c{number}", annotations=LOCAL)
    for number in range(rng.randrange(2, 6)):
        file = rng.choice(FILES)
        files[file] = f"{files.get(file, '')}---\n{draw_object(rng, f'{name}{number}')}"
    for letter, folder in zip("xy", rng.sample(["sub", "m/sub", "m-sub"], 2), strict=True):
        if rng.random() < 0.5 - 0.25 * depth:
            files |= {f"{folder}/{k}": v for k, v in draw_package(rng, name + letter, depth + 1).items()}
    return files


@pytest.mark.parametrize("seed", range(20))
def test_a_generated_package_renders_as_in_kpt(tmp_path, seed):
    rng = random.Random(seed)
    for draw in range(20):
        app = write(tmp_path / str(draw) / "app", draw_package(rng, "p", 0))
        done = kpt(app, app)
        # kpt trips over its own indexes when two selectors match one object, or after a function drops one.
        if "already exists" not in done.stderr:
            break
    assert done.returncode == 0, done.stderr
    theirs = list(for_the_cluster(objects_in(done.stdout)))
    assert objects_in(rendered(app, ALLOW, "--allow-empty")) == theirs


def test_local_config_is_left_out_for_the_values_that_kpt_live_apply_passes_over(cluster, tmp_path):
    values = {"true": "true", "false": "false", "yes": "yes", "capital": "False", "empty": ""}
    files = {
        f"{name}.yaml": resource(
            "v1", "ConfigMap", name, metadata={"annotations": dict.fromkeys(LOCAL, value)}
        )
        for name, value in values.items()
    }
    app = write(tmp_path / "app", {"Kptfile": kptfile(), **files})
    flags = [f"--kubeconfig={cluster.kubeconfig()}", f"--namespace={cluster.namespace}"]
    cluster.cleanup.callback(
        cluster.kubectl, "delete", "crd", "resourcegroups.kpt.dev", "--wait=false", check=False
    )
    run("kpt", "live", "init", app, *flags)
    run("kpt", "live", "apply", app, "--install-resource-group", *flags)
    applied = {name for name in values if cluster.get("configmap", name)}
    assert {name for name, _ in trails(rendered(app))} == applied == {"false"}
