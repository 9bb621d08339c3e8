"""Seeded: the same generated input goes through podshed and through Helm."""

import json
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from podshed.errors import PodshedError
from podshed.render.helm.files import Reader
from podshed.render.helm.values import assignment
from podshed.render.helm.versions import satisfies
from podshed.render.repository import Repository
from tests.unit.render.apps import ARGOCD, by_name, config_map, parameters, rendered, write
from tests.unit.render.helm.charts import app_for, chart, listing, needs, tgz

REPORT = config_map(
    '{{ .Template.BasePath | replace "/" "." }}',
    """
  version: {{ .Chart.Version }}
  values: {{ toJson .Values | quote }}
  files: {{ range $name, $_ := .Files }}{{ if not (hasPrefix "requirements" $name) -}}
  {{ $name }} {{ end }}{{ end }}.""",
)


def helm(folder, *flags):
    return subprocess.run(["helm", "template", "app", folder, *flags], capture_output=True, text=True)


def printed(folder, expression, *flags):
    """What Helm makes of a template's expression, or None if it fails."""
    write(
        folder,
        chart(".", "probe") | {"templates/map.yaml": f"found: {{{{ toJson ({expression}) | quote }}}}"},
    )
    done = helm(folder, *flags)
    return None if done.returncode else json.loads(yaml.safe_load(done.stdout)["found"])


def test_version_ranges_mean_what_they_mean_to_helm(tmp_path):
    dice = random.Random(1)

    def version(parts):
        numbers = ".".join(dice.choices(parts, k=dice.choice([1, 2, 3, 3, 3])))
        return dice.choice(["", "", "v"]) + numbers + dice.choice(["", "", "", "-0", "-rc.2", "-rc.10", "+b"])

    def term(is_first):
        if is_first and dice.random() < 0.15:  # Helm can't read one after a space.
            return f"{version('012')} - {version('012x')}"
        return dice.choice(["", "=", "!=", ">", "<", ">= ", "<=", "=>", "~", "~>", "^"]) + version("001122x*")

    def constraint():
        lists = [[term(number == 0) for number in range(dice.choice([1, 1, 2]))] for _ in "ab"]
        groups = [dice.choice([" ", ", "]).join(terms) for terms in lists]
        return " || ".join(groups[: dice.choice([1, 1, 2])])

    pairs = [(version("012"), constraint()) for _ in range(4000)]
    template = "found: [{{ range .Values.pairs }}{{ semverCompare (last .) (first .) }},{{ end }}]"
    write(
        tmp_path,
        chart("c", "c") | {"c/templates/map.yaml": template, "c/values.yaml": json.dumps({"pairs": pairs})},
    )
    answers = yaml.safe_load(helm(tmp_path / "c").stdout)["found"]
    assert [pair for pair, answer in zip(pairs, answers, strict=True) if satisfies(*pair) != answer] == []


PATHS = "a.md|b.txt|.env|a b|[x]|docs/a.md|docs/old/b.txt|src/docs|src/a/.env|é.md"
PATTERNS = (
    "*.md|/*.md|docs|docs/|/docs/|docs/*|*/a.md|*/*/*|old/|src/a|?.txt|.*|"
    "[a-b].*|[^a].md|[!a].md|\\[x]|[x]|a b| b.txt |#a.md|./a.md|*.MD|?.md|l*/|"
    "link|link/a.md|!*[a-z]*|!*[^v]|!docs/|docs/**|[|d*[|[b-a]|*o*s|/|a\\"
)


@pytest.mark.parametrize("seed", range(4))
def test_an_ignore_file_leaves_out_what_it_does_for_helm(tmp_path, seed):
    dice = random.Random(seed)
    top = write(tmp_path / "chart", dict.fromkeys(PATHS.split("|"), "") | {"link": Path("docs")})
    patterns = PATTERNS.split("|")
    for pattern in patterns[seed::4]:
        rules = dice.choice(["\n", "\r\n"]).join([pattern, dice.choice(patterns[:20])])
        (top / ".helmignore").write_text(dice.choice(["", "\ufeff"]) + rules)
        theirs = printed(top, ".Files")
        try:
            ours = set(Reader(Repository(top, top), confined=True).folder(top))
        except PodshedError:
            ours = set()
        if "Chart.yaml" not in ours or "templates/map.yaml" not in ours:
            assert theirs is None, rules
        else:
            assert ours - {"Chart.yaml", "templates/map.yaml"} == set(theirs), rules


def test_a_parameter_sets_one_value_whatever_it_holds(tmp_path):
    dice = random.Random(1)
    pieces = [",", "\\", "\\\\", "{", "}", "=", "a", "b=c", " ", "--set-file=", "\n", "é"]
    given = {f"key{number}": "".join(dice.choices(pieces, k=dice.randint(0, 6))) for number in range(1500)}
    flags = [f"--set={assignment(name, value)}" for name, value in given.items()]
    found = printed(tmp_path / "chart", ".Values", *flags)
    assert set(found) == set(given)
    plain = {name: value for name, value in given.items() if "\\" not in value and not value.startswith("{")}
    assert {name: found[name] for name in plain} == plain


def test_an_applications_values_win_in_argo_cds_order(tmp_path):
    def layer(name, first):
        return dict.fromkeys("abcdef"[first:], name)

    files = chart("app/chart", "web") | {
        "app/chart/templates/map.yaml": REPORT,
        "app/own.yaml": json.dumps(layer("own", 0)),
        "app/one,two.yaml": json.dumps(layer("first", 2)),
        "shared.yaml": json.dumps(layer("second", 3)),
    }
    app = app_for(tmp_path, files, values=["own.yaml"], valuesInline=layer("inline", 1))
    typed = {
        "f": "x,y",
        "list": "{1,b}",
        "escaped": "x\\,y",
        "dotted\\.key": "true",
        "--set-file": "7",
        "in[0].a": "007",
    }
    given = parameters(
        values_files=["one,two.yaml", "/shared.yaml"],
        values=json.dumps(layer("values", 4)),
        helm_parameters=typed,
    )
    values = json.loads(by_name(rendered(app, env=ARGOCD | given))["web.templates"]["data"]["values"])
    assert [values.pop(key) for key in "abcdef"] == ["own", "inline", "first", "second", "values", "x,y"]
    assert values == {
        "list": [1, "b"],
        "escaped": "x,y",
        "dotted.key": True,
        "--set-file": 7,
        "in": [{"a": "007"}],
    }


class Generator:
    """Makes a chart twice: with everything vendored for Helm, and with some of it elsewhere for podshed."""

    def __init__(self, seed):
        self.dice, self.count, self.elsewhere = random.Random(seed), 0, {}

    def switches(self, keys):
        return {key: self.dice.random() < 0.6 for key in keys if self.dice.random() < 0.6}

    def chart(self, name, version, place, depth):
        """`place` is its folder in podshed's repository, or None inside an archive."""
        dice, dependencies, whole, partial = self.dice, [], {}, {}
        values = {"size": dice.randint(1, 9), "global": {name: depth}} | self.switches(["enabled"])
        for _ in range(dice.randint(depth == 0, 3 - depth) + (depth == 0) if depth < 3 else 0):
            self.count += 1
            inner = f"c{self.count}"
            for number in range(dice.choice([1, 1, 2])):
                entry = self.dependency(inner, number, values)
                self.place(entry, f"{number + 1}.2.3", place, depth, whole, partial)
                dependencies.append(entry)
        own = chart(".", name, *dependencies, version=version)
        own = {"Chart.yaml": own["./Chart.yaml"], "templates/map.yaml": REPORT, "notes.md": "", "docs/a": ""}
        if dice.random() < 0.2:
            own |= {
                "Chart.yaml": f"{{name: {name}, version: {version}}}",
                "requirements.yaml": listing(*dependencies),
            }
        if depth == 0:
            values["tags"] = self.switches(["front", "back"])
            own[".helmignore"] = dice.choice(["/*.md", "/docs/", "# nothing"])
        own["values.yaml"] = yaml.safe_dump(values)
        return own | whole, own | partial

    def dependency(self, name, number, values):
        dice = self.dice
        entry = needs(name, "", dice.choice(["{}.2.3", "^{}.0.0", "{}.x", "~{}.2"]).format(number + 1))
        if number or dice.random() < 0.3:
            entry["alias"] = f"{name}-as-{number}"
        called = entry.get("alias", name)
        values[called] = self.switches(["enabled"]) | {"from": "above"}
        values |= self.switches([f"with-{called}"])
        if dice.random() < 0.6:
            entry["condition"] = dice.choice(["{0}.enabled", "with-{0}", "with-{0},{0}.enabled"]).format(
                called
            )
        if dice.random() < 0.3:
            entry["tags"] = dice.sample(["front", "back"], dice.randint(1, 2))
        return entry

    def place(self, entry, version, place, depth, whole, partial):
        name, slot = entry["name"], f"{entry['name']}-{version}"
        way = self.dice.choice(["folder", "archive", "file", "file"] if place else ["folder", "archive"])
        there = {"folder": place and f"{place}/charts/{slot}", "archive": None, "file": f"lib/{slot}"}[way]
        both = self.chart(name, version, there, depth + 1)
        for files, inner in zip((whole, partial), both, strict=True):
            if way == "file" and files is partial:
                entry["repository"] = f"file://{'../' * len(Path(place).parts)}{there}"
                self.elsewhere |= below(there, inner)
            elif way == "folder":
                files |= below(f"charts/{slot}", inner)
            else:
                files[f"charts/{slot}.tgz"] = tgz(below(name, inner))


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.mark.parametrize("seed", range(12))
def test_a_generated_chart_renders_as_it_does_in_helm_with_everything_vendored(tmp_path, seed):
    generator = Generator(seed)
    whole, partial = generator.chart("web", "1.0.0", "app/chart", 0)
    theirs = helm(write(tmp_path / "whole", whole))
    assert theirs.returncode == 0, theirs.stderr
    app = app_for(tmp_path, below("app/chart", partial) | generator.elsewhere)
    assert list(by_name(rendered(app)).items()) == list(by_name(theirs.stdout).items())
