import yaml

from podshed.cli.render import time_limit
from podshed.render.argocd.parameters import TYPES
from tests.unit.render.apps import PROJECT


def load(name):
    return yaml.safe_load((PROJECT / "deploy/argocd" / name).read_text())


def test_the_charts_values_and_the_component_say_the_same():
    values, pod = load("values.yaml"), {}
    for operation in load("repo-server.yaml"):
        key, appends, _ = operation["path"].removeprefix("/spec/template/spec/").partition("/-")
        pod[key] = [*pod.get(key, []), operation["value"]] if appends else operation["value"]
    containers = [each | {"image": "podshed-argocd"} for each in values["repoServer"].pop("extraContainers")]
    assert values["repoServer"] | {"containers": containers} == pod
    del values["extraObjects"][0]["metadata"]["namespace"]
    assert values["extraObjects"] == [load("rules.yaml")]


def test_the_plugin_announces_the_parameters_that_it_reads():
    announced = load("plugin.yaml")["spec"]["parameters"]["static"]
    assert {each["name"]: each["collectionType"] for each in announced} == TYPES


def test_under_argo_cd_a_render_gives_up_before_the_60_s_limit():
    assert time_limit(None, in_argocd=True) < 60 < time_limit(None, in_argocd=False)
    assert time_limit("2m", in_argocd=True) == 120
