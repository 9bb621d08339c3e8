"""An exec function with a verb for each thing that functions do. Like many, it loses comments."""

import copy
import os
import re
import sys

import yaml

INTERNAL = "internal.config.kubernetes.io/"


def note(item, key):
    return item["metadata"]["annotations"][INTERNAL + key]


def name_of(item):
    return item["metadata"].get("name", "nameless")


def place_of(item):
    return f"{os.path.basename(note(item, 'package-path'))}:{note(item, 'path')}"  # noqa: PTH119


def move(item, path):
    item["metadata"]["annotations"] |= {f"{INTERNAL}path": path, "config.kubernetes.io/path": path}


def new(name, trail):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"trail": trail}}


def main(verb, word="", *words):
    text = sys.stdin.read()
    request = yaml.load(text, yaml.CSafeLoader)
    items, config = request["items"], request.get("functionConfig")
    maps = [item for item in items if "data" in item and "trail" in item["data"]]
    setting = config["data"].get("trail", "unset") if config else "none"
    reports = {
        "names": lambda: map(name_of, items),
        "places": lambda: map(place_of, items),
        "comments": lambda: re.findall(r"# kpt-set: (\w+)", text),
        "arguments": lambda: map(repr, words),
        "folder": lambda: [os.path.basename(os.getcwd())],  # noqa: PTH109, PTH119
        "context": lambda: [item["data"]["name"] for item in items if name_of(item) == "kptfile.kpt.dev"],
    }
    if verb in reports:
        items.append(new(word, " ".join(reports[verb]())))
    elif verb in ("stamp", "configure"):
        for item in maps:
            item["data"]["trail"] += f"+{word or setting[-12:]}"
    elif verb == "label":
        for item in maps:
            item["metadata"]["labels"] = {"tier": word}
    elif verb == "rename":
        for item in maps:
            item["metadata"]["name"] += word
    elif verb == "drop":
        items = [item for item in items if not name_of(item).startswith(word)]
    elif verb == "reverse":
        items.reverse()
    elif verb == "copy":
        items.append(copy.deepcopy(maps[0]))
        items[-1]["metadata"]["name"] = word
        move(items[-1], f"{word}.yaml")
    elif verb == "expect" and [word, *words] != [setting, *map(name_of, items)]:
        sys.exit(f"got {setting} and {[name_of(item) for item in items]}")
    if verb != "silence":
        yaml.dump(request | {"items": items}, sys.stdout, yaml.CSafeDumper, sort_keys=False)


main(*sys.argv[1:])
