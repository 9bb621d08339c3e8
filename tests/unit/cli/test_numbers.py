from contextlib import suppress
from decimal import Decimal

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from podshed.cli import actions, fn, recorder

FLAGS = [
    (recorder.command, [], "port", "PODSHED_PORT"),
    (recorder.command, [], "https_port", "PODSHED_HTTPS_PORT"),
    (
        actions.command,
        ["--namespace=n", "--image=i"],
        "max_running_per_namespace",
        "PODSHED_MAX_RUNNING_PER_NAMESPACE",
    ),
    (fn.broker, ["--socket=s"], "port", "PODSHED_PORT"),
]


def parsed(command, arguments):
    app = typer.Typer()
    app.command()(command)
    return typer.main.get_command(app).make_context("podshed", list(arguments)).params


@pytest.mark.parametrize("text", ["80", "80.0", " +80.00 "])
@pytest.mark.parametrize(("command", "required", "name", "variable"), FLAGS)
def test_a_whole_number_may_be_written_as_a_float(command, required, name, variable, text, monkeypatch):
    assert parsed(command, [*required, f"--{name.replace('_', '-')}={text}"])[name] == 80
    monkeypatch.setenv(variable, text)
    assert parsed(command, required)[name] == 80


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("80.5", "'80.5' is not a whole number"),
        ("\x1b[2J", r"'\x1b[2J' is not a whole number"),
        ("0", "0 is less than 1"),
        ("65536.0", "65536 is more than 65535"),
    ],
)
def test_any_other_value_is_refused_with_its_flag_and_cause(text, cause):
    with pytest.raises(typer.BadParameter) as refusal:
        parsed(fn.broker, ["--socket=s", f"--port={text}"])
    assert "--port" in refusal.value.format_message()
    assert cause in refusal.value.format_message()


@pytest.mark.parametrize(
    ("command", "arguments", "cause"),
    [
        (recorder.command, ["--port=70000"], "70000 is more than 65535"),
        (recorder.command, ["--https-port=70000"], "70000 is more than 65535"),
        (recorder.command, ["--port=-1"], "-1 is less than 0"),
        (actions.command, ["--max-running-per-namespace=0"], "0 is less than 1"),
    ],
)
def test_a_service_refuses_a_number_out_of_range(command, arguments, cause):
    with pytest.raises(typer.BadParameter, match=cause):
        parsed(command, arguments)


@given(st.from_regex(r"[ +-]?[0-9]{0,6}(\.[05]{0,2}){0,2}[ e²]?", fullmatch=True))
def test_any_text_is_the_port_that_it_spells_or_is_refused(text):
    with suppress(typer.BadParameter):
        port = parsed(recorder.command, [f"--port={text}"])["port"]
        assert port == Decimal(text)
        assert 0 <= port <= 65535
