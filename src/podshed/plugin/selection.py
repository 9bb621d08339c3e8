"""Finding the pods that a command is about."""

from podshed.errors import PodshedError
from podshed.kube.client import Client
from podshed.kube.objects import Pod
from podshed.kube.resources import PODS
from podshed.plugin.flags import Choice
from podshed.plugin.images import image_test


def namespace_of(client: Client, choice: Choice) -> str | None:
    return None if choice.all_namespaces else client.config.namespace


def place_of(client: Client, choice: Choice) -> str:
    return "any namespace" if choice.all_namespaces else f"namespace {client.config.namespace}"


def no_such_pod(client: Client, name: str) -> PodshedError:
    return PodshedError(f"there is no pod {name} in namespace {client.config.namespace}")


async def matching_pods(client: Client, choice: Choice) -> list[Pod]:
    """No selector finds an image, so that takes a look at every pod; only the matches stay in memory."""
    runs_image = image_test(choice.image) if choice.image else lambda _: True
    pages = client.pages(PODS, namespace_of(client, choice), into=Pod, labels=choice.selector)
    return [pod async for page in pages for pod in page.items or () if runs_image(pod)]
