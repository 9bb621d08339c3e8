"""Whatever a repository, a function or an operator hands over is understood, or refused in words."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.functions.protocol.calls import Caller, Result
from podshed.functions.runner import Runner
from podshed.render.argocd.application import Application, describe
from podshed.render.context import Context
from podshed.render.kpt import package
from podshed.render.pipeline import Kpt
from podshed.render.policy import Policy, load_policy
from podshed.render.repository import Repository
from podshed.render.resource_list import request, response
from podshed.render.steps.kustomizations import survey
from podshed.yamltext.nodes import text_at
from tests.unit.damage import damaged
from tests.unit.render.apps import config_map, function_config, write
from tests.unit.render.test_resource_list import FINDING, SENT

KPTFILE = {"apiVersion": "kpt.dev/v1", "kind": "Kptfile", "metadata": {"name": "top"}}
MUTATOR = {"image": "fn", "tag": "1", "configPath": "a.yaml", "selectors": [{"labels": {"a": "b"}}]}
FUNCTION = function_config({"container": {"image": "fn:1"}})
KUSTOMIZATION = {
    "resources": ["a.yaml", "../base", "https://git.example/a/b"],
    "transformers": ["function.yaml", FUNCTION],
    "configMapGenerator": [{"name": "a", "files": ["key=a.yaml"]}],
    "patches": [{"path": "a.yaml"}],
}


@contextmanager
def context_of(files):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        (scratch / "work").mkdir()
        root = write(scratch / "repository", {"app/a.yaml": config_map("a"), **files})
        repository, runner = Repository(root, root / "app"), Runner(Caller("no broker"), scratch)
        yield Context(repository, Application("app"), Policy(), None, runner, scratch, print)


@given(damaged(yaml.safe_load(request(SENT, None)) | {"results": [FINDING | {"severity": "info"}]}))
def test_a_functions_answer_gives_objects_that_the_next_function_can_take(answer):
    try:
        resources = response(Result(0, json.dumps(answer).encode(), b""), SENT, print)
    except PodshedError:
        return
    assert all(text_at(each.body, "apiVersion") and text_at(each.body, "kind") for each in resources)
    again = response(Result(0, request(resources, None), b""), resources, print)
    assert [each.path for each in again] == [each.path for each in resources]


@given(damaged(KUSTOMIZATION), damaged(yaml.safe_load(FUNCTION)))
def test_a_survey_of_a_kustomization_never_fails_and_stays_in_the_repository(kustomization, function):
    files = {
        "app/kustomization.yaml": json.dumps(kustomization),
        "app/function.yaml": json.dumps(function),
        "base/kustomization.yaml": "namePrefix: a",
    }
    with context_of(files) as context:
        assert all(map(context.repository.holds, survey(context.repository.app, context.repository).paths))


@given(damaged(KPTFILE | {"pipeline": {"mutators": [MUTATOR], "validators": [{"image": "check"}]}}))
def test_a_kptfile_gives_calls_of_named_images(kptfile):
    with context_of({"app/Kptfile": json.dumps(kptfile)}) as context, suppress(PodshedError):
        assert all("/" in call.image for call in package.plan(Kpt(), context).calls)


@given(st.text("ab/*[]!\\-^# \n\0", max_size=12))
@example("!")
@example("[b-a]")
def test_a_krmignore_leaves_files_out_or_is_refused_by_name(patterns):
    with context_of({"app/Kptfile": json.dumps(KPTFILE), "app/.krmignore": patterns.encode()}) as context:
        try:
            outcome = {each.path for each in package.plan(Kpt(), context).run([]).resources}
        except PodshedError as error:
            outcome = str(error).partition(":")[0]
    assert outcome in ({"a.yaml"}, set(), ".krmignore")


@given(damaged([{"name": "functions", "array": ["fn:1", "{image: fn, env: [A=b]}"], "string": "[a, b]"}]))
def test_an_applications_parameters_give_functions_that_can_run(parameters):
    with suppress(PodshedError):
        application = describe(Path("app"), {"ARGOCD_APP_PARAMETERS": json.dumps(parameters)})
        assert all(function.image or function.exec for function in application.parameters.functions)


SECTION = {"remote": False, "exec": {"sign": ["/bin/sign"]}, "append": [{"function": {"image": "fn:1"}}]}


@given(damaged(SECTION | {"projects": {"shop": SECTION.copy()}}))
def test_an_operators_policy_confines_and_names_programs_by_absolute_path(policy):
    with context_of({"render.yaml": json.dumps(policy)}) as context, suppress(PodshedError):
        read = load_policy(context.repository.app.parent / "render.yaml", "shop")
        assert read.confined
        assert all(command[0].startswith("/") for command in read.programs.values())
