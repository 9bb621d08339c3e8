import json

import pytest

from podshed.errors import PodshedError
from podshed.render.argocd.parameters import read_parameters
from podshed.render.overrides import HelmOverrides
from tests.unit.render.apps import config_map, parameters, refusal, write


def test_each_parameter_is_read_and_has_variables_where_argo_cd_has_them():
    environment = {"ARGOCD_ENV_STAGE": "prod"} | parameters(
        helm_parameters={"a.b": "$ARGOCD_ENV_STAGE", "password": "pa$$w$rd"},
        values_files=["${ARGOCD_ENV_STAGE}.yaml", " "],
        values="a: $ARGOCD_ENV_STAGE\n",
        images="web:$ARGOCD_ENV_STAGE",
    )
    found = read_parameters(environment)
    pairs = (("a.b", "prod"), ("password", "pa$w$rd"))
    assert found.helm == HelmOverrides(("prod.yaml",), "a: $ARGOCD_ENV_STAGE\n", pairs)
    assert found.images == ("web:prod",)


def test_the_empty_fields_of_a_form_set_nothing():
    found = read_parameters(parameters(helm_parameters={}, values_files=[""], values="", images=[]))
    assert (bool(found.helm), found.images) == (False, ())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"name": "values", "array": ["a"]}], "`values` takes `string:`, not `array:`"),
        ([{"name": "helm-parameters", "string": "a=b"}], "`helm-parameters` takes `map:`, not `string:`"),
        ([{"name": "images", "map": {"a": "b"}}], "`images` takes `array:`, not `map:`"),
        ([{"name": "values", "string": "a: b"}] * 2, "given twice"),
        ([{"name": "value-files"}], "unknown plugin parameter 'value-files'. There are functions, helm-"),
        ([{"name": "images", "array": ["$ARGOCD_ENV_TAG"]}], "`images`: ARGOCD_ENV_TAG is not set"),
        ({"name": "images"}, "can't read ARGOCD_APP_PARAMETERS"),
    ],
)
def test_a_parameter_of_the_wrong_shape_is_refused(given, message):
    with pytest.raises(PodshedError, match=message):
        read_parameters({"ARGOCD_APP_PARAMETERS": json.dumps(given)})


def test_helm_values_for_an_app_with_no_chart_are_an_error(tmp_path):
    app = write(tmp_path, {"a.yaml": config_map("a")})
    assert "has no `helm` step" in refusal(app, env=parameters(values="a: b"))
