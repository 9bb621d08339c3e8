"""Sessions and evictions in an app that the real Argo CD manages."""

import json
from contextlib import ExitStack

import aiohttp
import pytest

from devtools.layout import ARGOCD_NAMESPACE
from podshed.marks.argocd import INSTANCE_LABEL
from tests.cluster.harness import Cluster, build, evictions, holds_for, name_of, wait_until
from tests.cluster.render.argocd.running import ArgoCD
from tests.cluster.sessions.audit.steps import ARGOCD_USER, recorded

pytestmark = pytest.mark.usefixtures("module_podshed")


@pytest.fixture(scope="module")
def argocd(module_cluster, argocd_image):
    by_label = {"application.resourceTrackingMethod": "label"}  # the default before 3.0
    return ArgoCD(Cluster(ARGOCD_NAMESPACE, ExitStack()), module_cluster, argocd_image, settings=by_label)


def deploy(argocd, manifest):
    """Returns the Application and its pod, once Argo CD knows that the one has the other."""
    app = argocd.sync(
        {"app/web.json": json.dumps(manifest)}, name=name_of(manifest), prune=True, selfHeal=True
    )
    [pod] = argocd.destination.ready_pods(name_of(manifest))
    wait_until(lambda: name_of(pod) in json.dumps(argocd.api(f"applications/{app}/resource-tree")))
    return app, pod


async def test_the_web_terminal_is_recorded_with_its_person_and_application(argocd):
    shop = argocd.destination
    app, pod = deploy(argocd, build.deployment("entered"))
    query = {"pod": name_of(pod), "container": "main", "namespace": shop.namespace}
    query |= {"appName": app, "appNamespace": ARGOCD_NAMESPACE, "projectName": "default"}
    async with (
        aiohttp.ClientSession(cookies={"argocd.token": argocd.token}) as http,
        http.ws_connect(f"{argocd.url}/terminal", params=query) as terminal,
    ):
        # What is typed while Argo CD still tries a shell that the image lacks is lost.
        while "/ #" not in (await terminal.receive_json(timeout=90))["data"]:
            pass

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
    _, pod = deploy(argocd, slow)
    shop.kubectl("label", "pod", name_of(pod), "podshed.dev/taint=evict")
    shop.wait_evicted(pod)
    wait_until(lambda: name_of(pod) in evictions(shop.namespace), "podshed to be the one", timeout=20)
