"""How ./dev bench reports. What it measures is never asserted."""

import importlib
import re

import pytest

from bench import __main__ as runner
from bench.pairs import ratio
from bench.report import Row, percentile
from devtools import locks
from devtools.layout import CHECKOUT


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(locks, "CACHE", tmp_path)
    monkeypatch.setattr(runner, "machine", lambda: "a machine")

    def run(**measures):
        for name, measure in measures.items():
            monkeypatch.setattr(f"bench.{name}.measure", measure)
        monkeypatch.setattr("sys.argv", ["bench", *measures])
        return runner.main(), capsys.readouterr().out

    return run


def test_a_missed_target_is_shown_beside_the_machine_and_fails_nothing(bench):
    code, table = bench(startup=lambda _: [Row("help", "1 s", "under 0.3 s", met=False)])
    assert code == 0
    assert table.startswith("a machine, scale 1.")
    assert "| help | 1 s | under 0.3 s | **no** |" in table


def test_a_benchmark_that_breaks_fails_the_command_and_the_next_still_runs(bench):
    code, table = bench(startup=lambda _: 1 / 0, execs=lambda _: [Row("exec", "1.1 x", "1.2 x", met=True)])
    assert code == 1
    assert "| startup | the benchmark failed |" in table
    assert "| exec | 1.1 x | 1.2 x | yes |" in table


def test_the_manual_gives_the_method_of_just_the_benchmarks_that_exist():
    methods = (CHECKOUT / "docs/performance.md").read_text().partition("## Method")[2]
    assert re.findall(r"^\| `(\w+)` \|", methods, re.MULTILINE) == runner.NAMES
    assert all(callable(importlib.import_module(f"bench.{name}").measure) for name in runner.NAMES)


def test_a_percentile_is_a_measured_value_by_nearest_rank():
    samples = range(20, 0, -1)
    assert [percentile(samples, rank) for rank in (50, 95, 96, 100)] == [10, 19, 20, 20]


def test_a_ratio_comes_from_each_pair_so_a_drifting_machine_does_not_move_it():
    pairs = [
        (0.1 * slow * factor, 0.1 * slow)
        for slow, factor in [(1, 1.1), (1, 1.3), (9, 1.2), (2, 1.2), (2, 1.0)]
    ]
    row = ratio("exec", pairs, 1.1)
    assert (row.result, row.met) == ("1.20 x (1.10 to 1.20; 5 pairs), 200 ms against 200 ms", False)
