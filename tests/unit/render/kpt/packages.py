"""Small packages, each with what kpt makes of it. They are rendered by podshed, and by kpt if it's there."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.unit.render.apps import config_map

LOCAL = {"config.kubernetes.io/local-config": "true"}
FUNCTION = Path(__file__).with_name("krm_function.py")
ALLOW = f"--allow-exec={sys.executable}"
PATH = "internal.config.kubernetes.io/path"


def does(words, **more):
    return {"exec": f"{shlex.join([sys.executable, str(FUNCTION)])} {words}", **more}


def kptfile(*mutators, name="top", **more):
    metadata = {"name": name, "annotations": LOCAL}
    pipeline = {"mutators": list(mutators), **more}
    return yaml.safe_dump(
        {"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": metadata, "pipeline": pipeline}
    )


def maps(*names, **annotations):
    return "---\n".join(config_map(name, f"{{trail: {name}}}", **annotations) for name in names)


def named(*names):
    return [{"name": name} for name in names]


def trails(manifests):
    objects = yaml.load_all(manifests, yaml.CBaseLoader) if isinstance(manifests, str) else manifests
    return [(each["metadata"]["name"], each.get("data", {}).get("trail")) for each in objects]


def unchanged(*names):
    return {name: name for name in names}


def resource(api_version, kind, name, **more):
    metadata = {"name": name, **more.pop("metadata", {})}
    return yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": metadata, **more})


class Case(NamedTuple):
    files: dict
    """Those of the package `app`."""
    trails: dict
    start: str = "app"


ABC = {"abc.yaml": maps("a", "b", "c")}
CONFIGURED = {"a.yaml": maps("a"), "etc/config.yaml": maps("config", **LOCAL)}
CONFIGURE = does("configure", configPath="etc/config.yaml")
SCRIPT = f'#!/bin/sh\nexec {does("folder")["exec"]} "$@"\n'
SETTERS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: a # kpt-set: plain
data:
  block: | # kpt-set: literal
    text
  folded: >- # kpt-set: folded
    text
  quoted: "text" # kpt-set: quoted
spec:
  list: # kpt-set: list
  - one # kpt-set: entry
  - name: two # kpt-set: field
  - | # kpt-set: entryblock
    text
  empty: [] # kpt-set: empty
  flow: [one] # kpt-set: flow
"""
ALL_SETTERS = "plain literal folded quoted list entry field entryblock empty flow"
KRMIGNORE = (
    "!keep.yml\n*.yml\n ci/ \r\n/top.yaml\nin/deep.yaml\n**/star.yaml\n[^a-c].yaml\n[!x]y.yaml\n# a.yaml\n"
)
IGNORED = ("b.yml", "ci/b.yaml", "top.yaml", "x/in/deep.yaml", "x/star.yaml", "d.yaml", "xy.yaml")
KEPT = ("a.yaml", "keep.yml", "star.yaml", "x/top.yaml", "zy.yaml")

CASES = {
    "a configuration is as earlier functions left it": Case(
        {"Kptfile": kptfile(does("stamp x"), CONFIGURE | {"selectors": named("a")}), **CONFIGURED},
        {"a": "a+x+config+x"},
    ),
    "a configuration that was dropped is read from its file": Case(
        {"Kptfile": kptfile(does("stamp x"), does("drop config"), CONFIGURE), **CONFIGURED},
        {"a": "a+x+config"},
    ),
    "a configuration whose path starts with a dot is read from its file": Case(
        {"Kptfile": kptfile(does("stamp x"), CONFIGURE | {"configPath": "./etc/config.yaml"}), **CONFIGURED},
        {"a": "a+x+config"},
    ),
    "a subpackage's file of the same name is not the configuration": Case(
        {
            "Kptfile": kptfile(does("reverse"), CONFIGURE),
            "sub/Kptfile": kptfile(name="sub"),
            "sub/etc/config.yaml": maps("other", **LOCAL),
            **CONFIGURED,
        },
        {"a": "a+config"},
    ),
    "a field with no value is absent": Case(
        {
            "Kptfile": kptfile(
                does("configure", configMap={}, selectors=None, exclude=[None], configPath=None),
                does("configure", configMap={"trail": None}, selectors=[None, {"name": "a", "kind": None}]),
                validators=None,
            ),
            **ABC,
        },
        {"a": "a+none+", "b": "b+none", "c": "c+none"},
    ),
    "an empty selector matches all and an empty exclusion nothing": Case(
        {"Kptfile": kptfile(does("stamp x", selectors=[{}], exclude=[{}, {"name": "b"}])), **ABC},
        {"a": "a+x", "b": "b", "c": "c+x"},
    ),
    "a selector sees earlier changes, and needs all its fields to match": Case(
        {
            "Kptfile": kptfile(
                does("label web", exclude=named("a")),
                does(
                    "stamp x", selectors=[{"labels": {"tier": "web"}, "name": "c"}, {"namespace": "default"}]
                ),
            ),
            **ABC,
        },
        {"a": "a", "b": "b", "c": "c+x"},
    ),
    "a function runs though nothing is selected": Case(
        {"Kptfile": kptfile(*(does(verb, selectors=named("z")) for verb in ("names new", "silence"))), **ABC},
        unchanged(*"abc") | {"new": ""},
    ),
    "selected resources return to their places, and new ones come last": Case(
        {
            "Kptfile": kptfile(
                *(does(verb, exclude=named("b", "top")) for verb in ("reverse", "rename 2", "names new"))
            ),
            **ABC,
        },
        {"a2": "a", "b": "b", "c2": "c", "new": "a2 c2"},
    ),
    "only selected resources can be dropped": Case(
        {"Kptfile": kptfile(does("drop", selectors=named("a", "c"))), **ABC}, unchanged("b")
    ),
    "with no selectors a function decides the order": Case(
        {"Kptfile": kptfile(does("reverse")), **ABC}, unchanged(*"cba")
    ),
    "a copy that keeps its selection's id is left out": Case(
        {"Kptfile": kptfile(does("copy lost", selectors=named("a")), does("copy kept")), **ABC},
        unchanged(*"abc") | {"kept": "a"},
    ),
    "validators get their selection and change nothing": Case(
        {
            "Kptfile": kptfile(
                does("rename 2"),
                validators=[does("drop"), does("expect none a2 c2", exclude=named("top", "b2"))],
            ),
            **ABC,
        },
        {"a2": "a", "b2": "b", "c2": "c"},
    ),
    "subpackages come first, and a path is relative to its own package": Case(
        {
            "Kptfile": kptfile(
                does("stamp top", selectors=[{"annotations": {PATH: "b.yaml"}}]), does("places all")
            ),
            "a.yaml": maps("a"),
            "x/one/Kptfile": kptfile(does("stamp one"), does("names new"), name="one"),
            "x/one/b.yaml": maps("b"),
            "x/one/deep/Kptfile": kptfile(does("stamp deep"), name="deep"),
            "x/one/deep/c.yaml": maps("c"),
            "x-two/Kptfile": kptfile(name="two"),
        },
        {
            "c": "c+deep+one",
            "b": "b+one+top",
            "new": "deep c one b",
            "a": "a",
            "all": "x-two:Kptfile deep:Kptfile deep:c.yaml one:Kptfile one:b.yaml one:configmap_new.yaml "
            "app:Kptfile app:a.yaml",
        },
    ),
    "a new object goes beside the function's configuration": Case(
        {
            "Kptfile": kptfile(
                does("names new", configPath="etc/functions/config.yaml"),
                does("places all", selectors=named("new")),
            ),
            "etc/functions/config.yaml": maps("config", **LOCAL),
        },
        {"new": "top config", "all": "app:etc/configmap_new.yaml"},
    ),
    "exec is split into words": Case(
        {"Kptfile": kptfile(does(r"""arguments out 'a b' "c\d\"" e\ f g#h '' $HOME * i'j'"k" # comment"""))},
        {"out": """'a b' 'cd"' 'e f' 'g#h' '' '$HOME' '*' 'ijk'"""},
    ),
    "a subpackage's program runs in the top package": Case(
        {"Kptfile": kptfile(), "sub/Kptfile": kptfile({"exec": "./fn out"}, name="sub"), "fn": SCRIPT},
        {"out": "app"},
    ),
    "a program can be relative to the folder of the command": Case(
        {"Kptfile": kptfile({"exec": "./fn out"}), "../fn": SCRIPT}, {"out": "repository"}, start="."
    ),
    "setter comments reach a function": Case(
        {"Kptfile": kptfile(does("comments out")), "a.yaml": SETTERS}, {"a": None, "out": ALL_SETTERS}
    ),
    "setter comments outlive a function that loses them": Case(
        {"Kptfile": kptfile(does("reverse"), does("comments out")), "a.yaml": SETTERS},
        {"a": None, "out": ALL_SETTERS},
    ),
    "hidden, JSON and linked files are read, but no linked folder": Case(
        {
            "Kptfile": kptfile(),
            ".hidden/.a.yaml": maps("a"),
            "b.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}',
            "c.yml": Path("../elsewhere/c.yaml"),
            "../elsewhere/c.yaml": maps("c"),
            "linked": Path("../elsewhere"),
            "d.YAML": maps("d"),
            "empty.yaml": "# nothing\n---\n",
        },
        {"a": "a", "b": None, "c": "c"},
    ),
    "a krmignore is read by kpt's rules": Case(
        {"Kptfile": kptfile(), ".krmignore": KRMIGNORE} | {name: maps(name) for name in IGNORED + KEPT},
        unchanged(*KEPT),
    ),
    "a krmignore holds for its own package only, and hides no subpackage": Case(
        {
            "Kptfile": kptfile(),
            ".krmignore": "vendor/\na.yaml\n",
            "vendor/c.yaml": maps("c"),
            "vendor/sub/Kptfile": kptfile(name="sub"),
            "vendor/sub/.krmignore": "b.yaml\n",
            "vendor/sub/a.yaml": maps("a"),
            "vendor/sub/b.yaml": maps("b"),
        },
        unchanged("a"),
    ),
    "build files and inventories reach functions, but not the output": Case(
        {
            "Kptfile": kptfile(does("reverse"), does("names out")),
            "a/kustomization.yaml": "resources: []\n",
            "b/kustomization.yml": "kind: Component\n",
            "c.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n",
            "d.yaml": resource("kpt.dev/v1alpha1", "ResourceGroup", "group"),
            "e.yaml": resource(
                "v1", "ConfigMap", "old", metadata={"labels": {"cli-utils.sigs.k8s.io/inventory-id": "1"}}
            ),
            "f.yaml": resource("builtin", "LabelTransformer", "plugin"),
            "g/kustomization.yaml": resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux"),
        },
        {"flux": None, "out": "flux plugin old group nameless nameless nameless top"},
    ),
    "a list with a name is one object to a function": Case(
        {
            "Kptfile": kptfile(does("stamp x"), does("names out")),
            "a.yaml": resource("v1", "List", "list", items=list(yaml.safe_load_all(maps("a", "b")))),
            "c.yaml": resource(
                "fn.example/v1", "AllowList", "allow", items=["x"], metadata={"annotations": LOCAL}
            ),
        },
        unchanged("a", "b") | {"out": "top list allow"},
    ),
    "the package's context is generated with no image": Case(
        {
            "Kptfile": kptfile({"image": "builtins/gen-pkg-context"}, does("context out")),
            "package-context.yaml": config_map("kptfile.kpt.dev", "{name: example}", **LOCAL),
        },
        {"out": "top"},
    ),
}
