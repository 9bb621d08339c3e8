"""Sessions and evictions in an app that the real Argo CD manages."""

from contextlib import ExitStack

import pytest
import yaml

from devtools.layout import ARGOCD_NAMESPACE, CHECKOUT
from podshed.marks.argocd import INSTANCE_LABEL
from tests.cluster.eviction.steps import under_rule, wait_blocked
from tests.cluster.harness import Cluster, build, evictions, holds_for, name_of, wait_until
from tests.cluster.history.steps import record_of, story
from tests.cluster.plugin.driving import plugin
from tests.cluster.render.argocd.running import ArgoCD
from tests.cluster.sessions.audit.steps import ARGOCD_USER, recorded

pytestmark = pytest.mark.usefixtures("module_podshed")
RECIPE = yaml.safe_load((CHECKOUT / "deploy/argocd/pod-actions.yaml").read_text())["data"]


@pytest.fixture(scope="module")
def argocd(module_cluster, argocd_image):
    by_label = {"application.resourceTrackingMethod": "label"}  # the default before 3.0
    return ArgoCD(
        Cluster(ARGOCD_NAMESPACE, ExitStack()), module_cluster, argocd_image, settings=by_label | RECIPE
    )


async def test_the_web_terminal_is_recorded_with_its_person_and_application(argocd):
    shop = argocd.destination
    app, pod = argocd.deploy(build.deployment("entered"))
    async with argocd.terminal(app, pod):

        def attributed():
            found = recorded(shop, pod).values()
            assert {each["program"] for each in found} == {"bash", "sh"}
            return all(
                (each["user"], each.get("onBehalfOf"), each.get("application"))
                == (ARGOCD_USER, ["admin"], app)
                for each in found
            )

        wait_until(attributed)
        holds_for(3, lambda: shop.current(pod))


def test_an_app_that_prunes_and_heals_itself_leaves_a_pod_alone_while_its_replacement_starts(argocd):
    shop = argocd.destination
    # As Helm charts label their pods.
    slow = build.deployment("replaced", build.labelled({INSTANCE_LABEL: "replaced"}), minReadySeconds=8)
    _, pod = argocd.deploy(slow)
    shop.kubectl("label", "pod", name_of(pod), "podshed.dev/taint=evict")
    shop.wait_evicted(pod)
    wait_until(lambda: name_of(pod) in evictions(shop.namespace), "podshed to be the one", timeout=20)


def test_the_recipe_shows_the_session_label_and_holds_and_replaces_a_pod(argocd, request):
    shop = argocd.destination
    app, pod = argocd.deploy(build.deployment("acted-on", under_rule("mark")))
    # With its real verbs and no wildcard, argocd-server is no admin of marks.
    shop.allow(ARGOCD_USER, ["get", "list", "watch", "patch", "delete"], ["*"], ["*"])
    bound = shop.get("rolebinding", "argocd-server")["subjects"]
    shop.patch("rolebinding", "argocd-server", {"subjects": []})
    request.addfinalizer(lambda: shop.patch("rolebinding", "argocd-server", {"subjects": bound}))
    wait_until(
        lambda: shop.kubectl("auth", "can-i", "create", "pods", user=ARGOCD_USER, check=False).returncode
    )
    shop.exec(pod, "true")

    def shown():
        nodes = argocd.api(f"applications/{app}/resource-tree")["nodes"]
        return [item["name"] for node in nodes if node["name"] == name_of(pod) for item in node["info"]]

    wait_until(lambda: "podshed.dev/session" in shown())
    target = {
        "name": app,
        "namespace": shop.namespace,
        "resourceName": name_of(pod),
        "version": "v1",
        "kind": "Pod",
    }
    for action in ("hold", "replace"):
        argocd.api(f"applications/{app}/resource/actions/v2", target | {"action": action})
    wait_blocked(shop, pod, "asked for in Argo CD")
    assert any("admin ran action hold" in each["message"] for each in argocd.home.events(app))
    plugin(shop, "release", name_of(pod))
    assert story(record_of(shop, pod, fate="evicted"))[:2] == [
        ("held", ARGOCD_USER, "admission"),
        ("tainted", ARGOCD_USER, "admission"),
    ]
