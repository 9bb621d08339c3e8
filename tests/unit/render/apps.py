"""Writes repositories, and renders them with the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import yaml

PROJECT = Path(__file__).parents[3]
HEADER = "apiVersion: podshed.dev/v1alpha1\nkind: Pipeline\n"
ARGOCD = {"ARGOCD_APP_NAME": "shop", "ARGOCD_APP_SOURCE_PATH": "app", "ARGOCD_APP_PROJECT_NAME": "retail"}


def pipeline(*steps, **more):
    return HEADER + yaml.safe_dump({"steps": list(steps), **more})


def parameters(**given):
    """The variable in which Argo CD passes an Application's parameters."""
    kinds = {str: "string", list: "array", dict: "map"}
    listed = [{"name": name.replace("_", "-"), kinds[type(value)]: value} for name, value in given.items()]
    return {"ARGOCD_APP_PARAMETERS": json.dumps(listed)}


def config_map(name, data="{}", **annotations):
    notes = f"  annotations: {json.dumps(annotations)}\n" if annotations else ""
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{notes}data: {data}\n"


def function_config(spec, name="function", data="{}"):
    return config_map(name, data, **{"config.kubernetes.io/function": json.dumps(spec)})


def write(folder, files):
    """A Path is a symlink's target. A file that starts with #! is executable."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
            path.chmod(0o755 if path.read_bytes().startswith(b"#!") else 0o644)
    return folder


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def command(*arguments):
    return [sys.executable, "-m", "podshed", "render", *map(str, arguments)]


def attempt(folder, *flags, env=None):
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(
        command(*flags), cwd=folder, env=environment, capture_output=True, text=True, timeout=240
    )


def rendered(folder, *flags, env=None):
    done = attempt(folder, *flags, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(folder, *flags, env=None):
    done = attempt(folder, *flags, env=env)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def by_name(manifests):
    return {each["metadata"]["name"]: each for each in yaml.load_all(manifests, yaml.BaseLoader) if each}
