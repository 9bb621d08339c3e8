import pytest

from devtools import checks, cluster, verbs
from devtools.shell import DevError

STAGES = ["mypy", "unit", "side-by-side", "exclusive", "twin"]
# Stands in for each program that ./dev test starts: it notes its stage, and fails if that is $FAILING.
# Each stage in $TOGETHER waits until the others have begun.
PROGRAM = """#!/bin/sh
case "$*" in
  *"not exclusive"*) stage=side-by-side ;;
  "dev test"*) stage=twin ;;
  *exclusive*) stage=exclusive ;;
  "-q -n 2"*) stage=unit ;;
  *) stage=$(basename "$0") ;;
esac
echo "$stage" >> "$RAN"
case " $TOGETHER " in *" $stage "*)
  for other in $TOGETHER; do
    timeout 30 sh -c "until grep -qx $other '$RAN'; do sleep 0.05; done" || exit 1
  done ;;
esac
[ "$stage" != "$FAILING" ] || { echo "what $stage found"; exit 1; }
"""


@pytest.fixture
def stages_run(tmp_path, monkeypatch):
    for name in ("ruff", "mypy", "lint-imports", "pytest", "python"):
        (tmp_path / name).write_text(PROGRAM)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setattr("devtools.batch.VENV_BIN", tmp_path)
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    monkeypatch.setattr(cluster, "kubernetes_version", lambda: "1.34")
    monkeypatch.setattr(checks, "remove_twin", lambda: None)
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    return lambda: [stage for stage in STAGES if stage in (tmp_path / "ran").read_text().split()]


def test_a_run_without_a_failure_goes_through_every_stage(stages_run):
    started = []
    checks.run_everything(start_cluster=lambda: started.append(True))
    assert (started, stages_run()) == ([True], STAGES)


@pytest.mark.parametrize("failing", STAGES[:2])
def test_a_check_needs_no_root_and_shows_all_that_is_wrong(failing, stages_run, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("sys.argv", ["dev", "check"])
    monkeypatch.setenv("FAILING", failing)
    with pytest.raises(SystemExit, match=r"\Adev: failed:\n.*\Z"):
        verbs.main()
    assert stages_run() == STAGES[:2]


def test_the_second_cluster_works_while_the_side_by_side_tests_run(stages_run, monkeypatch):
    monkeypatch.setenv("TOGETHER", "side-by-side twin")
    checks.run_everything(start_cluster=lambda: None)
    assert stages_run() == STAGES


@pytest.mark.parametrize(
    ("failing", "reached"),
    [("mypy", STAGES[:1]), ("unit", STAGES[:2]), *((stage, STAGES) for stage in STAGES[2:])],
)
def test_a_failure_in_any_stage_is_shown_and_fails_the_run(failing, reached, stages_run, monkeypatch, capfd):
    monkeypatch.setenv("FAILING", failing)
    with pytest.raises(DevError, match=r"\Afailed:\n.*\Z"):
        checks.run_everything(start_cluster=lambda: None)
    assert stages_run() == reached
    assert f"what {failing} found" in "".join(capfd.readouterr())


def test_a_cluster_that_does_not_start_hides_no_failed_unit_test(stages_run, monkeypatch, capfd):
    def refuse():
        raise DevError("no cluster")

    monkeypatch.setenv("FAILING", "unit")
    with pytest.raises(DevError, match="no cluster"):
        checks.run_everything(start_cluster=refuse)
    assert stages_run() == STAGES[:2]
    assert "what unit found" in capfd.readouterr().err
