"""Generated templates, through podshed and the real kubectl."""

import random

import pytest

from podshed.actions.executor.json_path.evaluation import Misfit, evaluate
from podshed.actions.executor.json_path.parser import parse
from tests.cluster.actions.support import cactus, cactus_crd, side_by_side

PORTS = [
    {"name": "a", "port": 80, "target": "http", "weight": 0.5, "open": True, "hosts": ["x", "y"]},
    {"name": "b c", "port": 443, "target": 8443, "weight": 2.5e-7, "open": False, "hosts": []},
    {"name": "é<)", "port": -1, "weight": 1.5e30, "hosts": ["z"], "none": None},
]
SPEC = {
    "ports": PORTS,
    "grid": [[1, 1234567.5], [], [0.00001]],
    "one": {"a.b/c": "x&y"},
    "text": "hi",
    "empty": "",
    "none": None,
}
INDEXES = [
    "*",
    "",
    "0",
    "1",
    "-1",
    "5",
    "-4",
    ":",
    "1:",
    ":2",
    "-2:",
    ":-1",
    "0:9",
    "2:1",
    "::2",
    "::0",
    "0,2",
    "1, 0",
]
TESTS = {
    "name": ['"a"', "'b c'", '"é<)"', "@.target", "1"],
    "port": ["80", "-1", "+443", "80.0", "@.port"],
    "weight": ["0.5", "1."],
    "open": ["true", "false"],
    "target": ['"http"'],
    "hosts[0]": ["'x'"],
    "hosts[*]": ["'z'"],
    "none": ["1"],
}
TEXTS = [
    "a b",
    "}",
    '{"\\t"}',
    "{'\\n'}",
    '{"\\u00e9\\x41\\101\\"}"}',
    "{'\\q'}",
    '{""}',
    "{1.50}",
    "{true}",
    "{end}",
]


def draw_filter(dice):
    field = dice.choice(list(TESTS))
    how = dice.choice(["==", "==", " == ", "!=", "<", ">", "<=", " >= ", "=", ""])
    return f"[?(@.{field}{how}{dice.choice(TESTS[field]) if how else ''})]"


def draw_path(dice, value):
    """Mostly along what exists. Also says whether a map's order, which Go leaves to chance, can show."""
    path, is_ordered = "", True
    while dice.random() < (0.85 if isinstance(value, dict | list) else 0.08):
        if dice.random() < 0.05:
            return path + dice.choice([".*", "..port", "..name", "..hosts[0]", "..*"]), False
        if isinstance(value, list) != (dice.random() < 0.05):
            path += (
                draw_filter(dice) if value is PORTS and dice.random() < 0.6 else f"[{dice.choice(INDEXES)}]"
            )
            value = dice.choice(value) if isinstance(value, list) and value else None
            continue
        keys = [*value, "absent"] if isinstance(value, dict) else ["absent"]
        key = dice.choice(["ports"] * 4 + keys if value is SPEC else keys)
        spelled, other = (each.replace(".", "\\.") for each in (key, dice.choice(keys)))
        path += dice.choice([f".{spelled}"] * 4 + [f"['{spelled}']", f"['{spelled}','{other}']"])
        value = value.get(key) if isinstance(value, dict) else None
    return path, is_ordered


def draw_template(dice):
    parts, is_ordered = [], True
    for _ in range(dice.choice([1, 1, 2, 3])):
        kind, (path, ordered) = dice.random(), draw_path(dice, SPEC)
        if kind < 0.15 and parts:
            parts.append(dice.choice(TEXTS))
        elif kind < 0.4:
            over = dice.choice([draw_filter(dice), f"[{dice.choice(INDEXES)}]", "[*]"])
            path, ordered = draw_path(dice, PORTS[0])
            inner = dice.choice(["", "", "{range .hosts[*]}({@}){end}", "{$.name}"])
            parts.append(f"{{range .spec.ports{over}}}{{{path}}}{inner}{{'|'}}{{end}}")
        else:
            parts.append(f"{{{dice.choice(['', '', '$', ' ', '@'])}.spec{path}{dice.choice(['', '', ' '])}}}")
        is_ordered &= ordered
    return "".join(parts), is_ordered


@pytest.fixture(scope="module")
def found(module_cluster):
    module_cluster.apply(crd := cactus_crd(module_cluster))
    module_cluster.kubectl("wait", "--for=condition=Established", f"crd/{crd['metadata']['name']}")
    module_cluster.apply(cactus(module_cluster, "paths", spec=SPEC))
    return module_cluster.get(crd["metadata"]["name"], "paths")


@pytest.mark.parametrize("seed", range(3))
def test_a_template_gives_kubectls_text_or_fails_where_kubectl_does(module_cluster, found, seed):
    def both(drawn):
        template, is_ordered = drawn
        get = [
            "get",
            f"cacti.{found['apiVersion'].partition('/')[0]}",
            "paths",
            f"--output=jsonpath={template}",
        ]
        done = module_cluster.kubectl(*get, check=False)
        try:
            ours = "".join(evaluate(parse(template), found))
        except (ValueError, Misfit):
            ours = None
        texts = (None if done.returncode else done.stdout), ours
        return template, *(text if is_ordered or not text else sorted(text) for text in texts)

    dice = random.Random(seed)
    results = side_by_side(both, [draw_template(dice) for _ in range(100)])
    assert [result for result in results if result[1] != result[2]] == []
    assert sum(bool(theirs) for _, theirs, _ in results) > 40
