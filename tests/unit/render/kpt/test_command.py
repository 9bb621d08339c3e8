import pytest

from podshed.errors import PodshedError
from podshed.render.kpt.command import command_for, split, working_folder
from podshed.render.policy import ANY_ARGUMENTS, Policy
from tests.unit.render.apps import write


@pytest.mark.parametrize("text", ["a 'b", 'a "b\\"', "a b\\", "", " # a", "'' a"])
def test_a_line_that_is_no_command_is_refused(text):
    with pytest.raises(PodshedError, match="`exec`"):
        split(text)


@pytest.mark.parametrize(
    ("text", "programs", "command"),
    [
        ("paint teal", {"paint": ["/bin/paint", "-q", ANY_ARGUMENTS]}, ["/bin/paint", "-q", "teal"]),
        ("paint teal", {"paint teal": ["paint teal", ANY_ARGUMENTS]}, ["paint", "teal"]),
        ("paint teal", {"paint teal": ["/bin/paint", "--teal"]}, ["/bin/paint", "--teal"]),
        ("./my paint", {"./my paint": ["./my paint", ANY_ARGUMENTS]}, ["./my paint"]),
    ],
)
def test_the_program_or_the_whole_line_can_be_allowed(tmp_path, text, programs, command):
    assert command_for(text, Policy(programs=programs), write(tmp_path, {"my paint": ""})) == command


def test_allowing_one_line_allows_no_other(tmp_path):
    with pytest.raises(PodshedError, match="'paint' is not on the operator's list"):
        command_for("paint red", Policy(programs={"paint teal": ["paint teal", ANY_ARGUMENTS]}), tmp_path)


@pytest.mark.parametrize(
    ("command", "confined", "folder"),
    [
        (["sh", "outer.sh"], False, "."),
        (["sh", "outer.sh"], True, "app"),
        (["sh", "inner.sh"], True, "app/sub"),
        (["outer.sh", "x" * 5000, ""], False, "app"),
    ],
)
def test_a_command_runs_where_its_files_are(tmp_path, monkeypatch, command, confined, folder):
    monkeypatch.chdir(write(tmp_path, {"outer.sh": "", "app/sub/inner.sh": ""}))
    found = working_folder(command, Policy(confined=confined), tmp_path / "app", tmp_path / "app/sub")
    assert found == tmp_path / folder
