"""Generated overlays and lists of images, through podshed and through the real Kustomize."""

import json
import os
from pathlib import Path
from random import Random

import pytest
import yaml

from tests.cluster.harness import run
from tests.cluster.render.steps.overlays import built
from tests.unit.render.apps import ARGOCD, by_name, pipeline, rendered, write

SEEDS = range(int(os.environ.get("PODSHED_TEST_OVERLAYS", "12")))
SCALARS = [
    *(
        "on",
        "No",
        "y",
        "0755",
        "0o17",
        "0x1F",
        "1e3",
        "1.10",
        "1_000",
        "12:30",
        "2024-01-02",
        "=",
        "null",
        "",
    ),
    *("a: b", "# c", "- d", "*e", "it's", 'a "b"', "a\\b", " lead", "trail ", "tab\there", "naïve ☃ 𝄞"),
    *("two\nlines", "ends\n", "kept\n\n", "  indented\nblock\n", "long " * 40, "$(VAR) ${VAR}", "\u00a0"),
]
UNQUOTED = ["on", "0755", "1e3", "1.10", "12:30", "2024-01-02", "~", "0x1F", "123456789012345678901"]
NAMES = ["web", "db", "registry.example:5000/team/web", "registry.example/db"]
DIGEST = "@sha256:" + "ab" * 32


def workload(random, name):
    def container(number):
        image = random.choice(NAMES) + random.choice(["", ":1.0", DIGEST, f":2{DIGEST}"])
        return {"name": f"c{number}", "image": image, "envFrom": [{"configMapRef": {"name": f"{name}-env"}}]}

    pod = {"containers": [container(0), container(1)], "initContainers": [container(2)]}
    pod["volumes"] = [{"name": "v", "image": {"reference": random.choice(NAMES)}}]
    kind, version, spec = random.choice(
        [
            ("Deployment", "apps/v1", {"template": {"spec": pod}}),
            ("CronJob", "batch/v1", {"jobTemplate": {"spec": {"template": {"spec": pod}}}}),
            ("Pod", "v1", pod),
            ("Custom", "example.test/v1", {"deep": [pod], "image": "web"}),
        ]
    )
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def saved(random, document):
    """In one of the ways in which people save YAML."""
    text = yaml.safe_dump(
        document,
        default_flow_style=random.choice([False, None]),
        allow_unicode=True,
        width=random.choice([40, 1000]),
    )
    # The dumper leaves these strings unquoted, which to Kustomize makes them a boolean and numbers.
    if random.random() < 0.2 or any(each in text for each in (" y", "0o17", "1e3")):
        text = json.dumps(document, ensure_ascii=False, indent=1)
    text = random.choice(["", "# A comment\n\n", "---\n"]) + text
    return (random.choice(["", "", "\ufeff"]) + text.replace("\n", random.choice(["\n", "\r\n"]))).encode()


def features(random, name):
    def text():
        return random.choice(SCALARS)

    patch = [{"op": "add", "path": f"/metadata/labels/{name}", "value": "patched"}]
    annotate = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", "annotations": {name: text()}}}
    choices = {
        "namePrefix": f"{name}-",
        "nameSuffix": f"-{name}",
        "namespace": name,
        "commonAnnotations": {f"note-{name}": text()},
        "labels": [{"pairs": {"layer": name}, "includeSelectors": True}],
        "images": [{"name": each, "newTag": "1.10"} for each in random.sample(NAMES, 2)],
        "configMapGenerator": [{"name": f"{name}-env", "literals": [f"a={text()}"], "files": ["k=text"]}],
        "secretGenerator": [{"name": f"{name}-secret", "envs": ["settings.env"]}],
        "patches": [
            {"target": {"kind": "Deployment|Pod"}, "patch": json.dumps(annotate, ensure_ascii=False)},
            {"target": {"kind": "Odd"}, "patch": json.dumps(patch)},
        ],
        "transformers": [random.choice(["plugins", "plugins/notes.yaml"])],
    }
    return {key: choices[key] for key in random.sample(sorted(choices), random.randint(2, 7))}


def layer(random, name, **kustomization):
    odd = "".join(f"  k{number}: {each}\n" for number, each in enumerate(random.sample(UNQUOTED, 4)))
    notes = {
        "apiVersion": "builtin",
        "kind": "AnnotationsTransformer",
        "metadata": {"name": "notes"},
        "annotations": {f"plugin-{name}": random.choice(SCALARS)},
        "fieldSpecs": [{"path": "metadata/annotations", "create": True}],
    }
    kustomization["resources"] = [*kustomization.get("resources", []), "odd.yaml", "work.yaml"]
    files = {
        "kustomization.yaml": saved(random, kustomization | features(random, name)),
        "odd.yaml": f"apiVersion: a/v1\nkind: Odd\nmetadata: {{name: {name}, labels: {{a: b}}}}\n"
        f"spec: &spec\n{odd}copy: *spec\n",
        "work.yaml": saved(random, workload(random, name)),
        "real/text": random.choice(SCALARS).encode() + random.choice([b"", b"\xff\x00"]),
        "text": Path("real/text"),
        "settings.env": "A=1\n# A comment\nB=two words\n",
        "plugins/kustomization.yaml": "resources: [notes.yaml]",
        "plugins/notes.yaml": saved(random, notes),
    }
    return {f"{name}/{path}": content for path, content in files.items()}


def overlay(random):
    files, below = {"link": Path()}, []
    for name in ["base", "middle"][: random.randint(1, 2)]:
        files |= layer(random, name, resources=below)
        below = [random.choice([f"../{name}", f"../link/{name}", f"./../{name}/"])]
    files |= layer(random, "part", kind="Component")
    more = {
        "components": ["../part"],
        "sortOptions": {"order": "fifo"},
        "buildMetadata": [random.choice(["originAnnotations", "transformerAnnotations", "managedByLabel"])],
    }
    return files | layer(
        random, "app", resources=below, **{k: v for k, v in more.items() if random.random() < 0.5}
    )


def image_entries(random):
    def entry():
        name = random.choice([*NAMES, "registry.example/.*"])
        version = random.choice([":3", ":1.10", DIGEST, f":4{DIGEST}", ":*", f":*{DIGEST}", ":5@*"])
        new_name = random.choice([*NAMES, "*", "--flag"])
        return random.choice([f"{name}{version}", f"{name}={new_name}", f"{name}={new_name}{version}"])

    return [entry() for _ in range(random.randint(1, 4))]


def with_images(entries):
    return ARGOCD | {"ARGOCD_APP_PARAMETERS": json.dumps([{"name": "images", "array": entries}])}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_overlay_renders_to_the_bytes_that_kustomize_prints(tmp_path, seed):
    app = write(tmp_path, overlay(Random(seed))) / "app"
    assert rendered(app, env=ARGOCD if seed % 2 else {}) == built(app)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_images_change_a_kustomization_as_edit_set_image_does(tmp_path, seed):
    random = Random(seed)
    own = [
        {"name": random.choice(NAMES), **dict(random.sample(sorted(fields.items()), 2))}
        for fields in [{"newName": "db", "newTag": "1.10", "digest": DIGEST[1:]}] * 4
    ]
    files = {f"{name}.yaml": json.dumps(workload(random, name)) for name in "abc"}
    kustomization = {"resources": list(files), "images": own[:3], "imageTags": own[3:]}
    app = write(tmp_path / "app", files | {"kustomization.yaml": json.dumps(kustomization)})
    entries = image_entries(random)
    output = rendered(app, env=with_images(entries))
    run("kustomize", "edit", "set", "image", "--", *entries, cwd=app)
    assert output == built(app)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_images_change_other_apps_alike_and_keep_their_order(tmp_path, seed):
    random = Random(seed)
    files = {f"{name}.yaml": json.dumps(workload(random, name)) for name in "cab"}
    app = write(tmp_path / "app", files | {"podshed.yaml": pipeline({"resources": list(files)})})
    entries = image_entries(random)
    output = by_name(rendered(app, env=with_images(entries)))
    write(app, {"kustomization.yaml": json.dumps({"resources": list(files)})})
    run("kustomize", "edit", "set", "image", "--", *entries, cwd=app)
    assert output == by_name(built(app))
    assert list(output) == ["c", "a", "b"]
