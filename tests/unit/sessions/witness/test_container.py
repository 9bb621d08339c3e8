from datetime import timedelta

import msgspec
import pytest

from podshed.marks.witness import Arguments
from podshed.sessions.witness.container import Details, WitnessSettings, witness_container
from podshed.sessions.witness.plan import Need
from tests.unit.pods import NOON
from tests.unit.witnessed import ASKS, exited, witnessed

SETTINGS = WitnessSettings("busybox", "echo $$ $(id)", notice=True)
ASKS_FOR_ROOT = exited('{"user":[0,0]}\n')


def build(*earlier, of_pod=None, settings=SETTINGS, **target):
    spec = {"securityContext": of_pod or {}, "containers": [{"name": "main", **target}]}
    details = msgspec.convert({"metadata": {}, "spec": spec}, Details)
    need, forecast = Need("main", timedelta(seconds=34.2), NOON), ("evict", timedelta(minutes=15))
    return witness_container(settings, witnessed(*earlier), details, need, forecast, NOON)


@pytest.mark.parametrize(
    ("of_pod", "own", "earlier", "user", "may_ask"),
    [
        ({}, {}, [], (0, 0), "yes"),
        ({"runAsNonRoot": True}, {}, [], (65532, 65532), "yes"),
        ({"runAsUser": 5}, {}, [], (5, 0), "yes"),
        ({"runAsUser": 5, "runAsGroup": 6}, {"runAsUser": 7}, [], (7, 6), "no"),
        ({}, {}, [ASKS], (999, 998), "no"),
        ({}, {}, [ASKS, exited("")], (999, 998), "yes"),
        ({"runAsUser": 999}, {}, [ASKS], (999, 998), "no"),
        ({"runAsGroup": 6}, {}, [ASKS], (999, 6), "no"),
        ({"runAsUser": 5}, {}, [ASKS], (5, 0), "no"),
        ({"runAsNonRoot": True}, {}, [ASKS_FOR_ROOT], (65532, 65532), "no"),
    ],
)
def test_its_user_is_the_specs_or_else_the_one_that_a_witness_saw(of_pod, own, earlier, user, may_ask):
    container = build(*earlier, of_pod=of_pod, securityContext=own)
    context = container["securityContext"]
    assert (context["runAsUser"], context["runAsGroup"]) == user
    assert Arguments(*container["args"]).may_ask == may_ask


def test_it_has_its_targets_confinement_and_never_its_privilege():
    confinement = {"seccompProfile": {"type": "RuntimeDefault"}, "capabilities": {"add": ["NET_ADMIN"]}}
    context = build(securityContext=confinement | {"privileged": True})["securityContext"]
    assert confinement.items() <= context.items()
    assert (context.get("privileged"), context["allowPrivilegeEscalation"]) == (None, False)
    as_user = build(securityContext=confinement | {"runAsUser": 5})["securityContext"]
    assert as_user["capabilities"] == {"drop": ["ALL"]}


def test_its_arguments_say_how_long_to_stay_and_how_long_a_probe_may_take():
    container = build(
        livenessProbe={"exec": {"command": ["ok"]}, "timeoutSeconds": 7},
        readinessProbe={"httpGet": {}, "timeoutSeconds": 30},
    )
    arguments = Arguments(*container["args"])
    assert (arguments.wait, arguments.probe_timeout) == ("35", "7")
    assert (arguments.fate, arguments.linger) == ("evict", "15m")
    assert container["command"][3] == "echo $$$$ $$(id)"
    assert Arguments(*build(settings=WitnessSettings("busybox", "", notice=False))["args"]).fate == "off"
