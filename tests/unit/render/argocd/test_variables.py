import pytest
import yaml

from podshed.errors import PodshedError
from podshed.render.argocd.variables import Variables
from podshed.yamltext.reader import read_settings
from podshed.yamltext.writer import write_documents
from tests.unit.render.apps import by_name, config_map, pipeline, refusal, rendered, write


def expanded(text, **given):
    environment = {"HOME": "/home", **{f"ARGOCD_ENV_{name}": value for name, value in given.items()}}
    node = Variables(environment, "file").in_node(read_settings(f"# first line\nkey: {text}", "file"))
    return yaml.safe_load(write_documents([node]))["key"]


@pytest.mark.parametrize(
    ("text", "value", "result"),
    [
        ("$ARGOCD_ENV_A", "3", 3),
        ("$ARGOCD_ENV_A", "true", True),
        ("'$ARGOCD_ENV_A'", "3", "3"),
        ("$ARGOCD_ENV_A", "1.10", "1.10"),
        ("$ARGOCD_ENV_A", "1234567", "1234567"),
        ("$ARGOCD_ENV_A", "12e4567", "12e4567"),
        ("$ARGOCD_ENV_A", "", ""),
        ("$ARGOCD_ENV_A", "null", "null"),
        ("$ARGOCD_ENV_A", "x\nother: {a: b} # c", "x\nother: {a: b} # c"),
        ("$ARGOCD_ENV_A", "$ARGOCD_ENV_A $$", "$ARGOCD_ENV_A $$"),
        ("a-${ARGOCD_ENV_A}_b", "x", "a-x_b"),
        ("${ARGOCD_ENV_A:-dev}", "", "dev"),
        ("${ARGOCD_ENV_B:-}", "", ""),
        ("$$ARGOCD_ENV_A $HOME ${HOME} $", "x", "$ARGOCD_ENV_A $HOME ${HOME} $"),
        ("{$ARGOCD_ENV_A: [$ARGOCD_ENV_A]}", "x", {"$ARGOCD_ENV_A": ["x"]}),
    ],
)
def test_a_variable_becomes_one_value_and_never_structure(text, value, result):
    assert expanded(text, A=value) == result


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$ARGOCD_ENV_B", "file:2: ARGOCD_ENV_B is not set"),
        ("${ARGOCD_ENV_A", "file:2: write a variable as"),
        ("${ARGOCD_ENV_A:?}", "file:2: write a variable as"),
        ("$ARGOCD_ENV_A " * 50, "variables add more than 4 MiB"),
    ],
)
def test_a_reference_that_cannot_be_expanded_is_an_error(text, message):
    with pytest.raises(PodshedError, match=message):
        expanded(text, A="x" * 100_000)


def test_only_a_pipeline_that_opts_in_has_variables(tmp_path):
    step, env = {"resources": ["$ARGOCD_ENV_STAGE.yaml"]}, {"ARGOCD_ENV_STAGE": "prod"}
    files = {"$ARGOCD_ENV_STAGE.yaml": config_map("literal"), "prod.yaml": config_map("prod")}
    write(tmp_path, {**files, "podshed.yaml": pipeline(step), ".git/HEAD": ""})
    assert list(by_name(rendered(tmp_path, env=env))) == ["literal"]
    write(tmp_path, {"podshed.yaml": pipeline(step, expandVariables=True)})
    assert list(by_name(rendered(tmp_path, env=env))) == ["prod"]
    assert "outside the repository" in refusal(tmp_path, env={"ARGOCD_ENV_STAGE": "../prod"})
