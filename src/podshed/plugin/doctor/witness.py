"""The check that witnesses are on, and get to run."""

from podshed.kube.objects import Pod
from podshed.kube.resources import PODS
from podshed.marks import keys
from podshed.marks.pod import read_marks
from podshed.marks.witness import ON_WINDOWS, witnesses_of
from podshed.plugin.doctor.findings import REINSTALL, Finding, some_of
from podshed.plugin.doctor.installation import Installation
from podshed.plugin.doctor.rights import enforced, guards_in

GUARD = "podshed-witness"


async def check_witness(installation: Installation) -> Finding:
    evicter = await installation.deployment("evicter")
    image = evicter and evicter.variables.get("PODSHED_WITNESS_IMAGE")
    if not image:
        return Finding(
            "off",
            "nobody is told at the terminal, changes aren't listed, and without an audit feed a session ends "
            "only when its whole node has none",
            "Set witness.enabled, which is recommended. See docs/reference/witness.md.",
        )
    if GUARD not in enforced(*await guards_in(installation)):
        message = f"the admission policy {GUARD} is not enforced, so the evicter could run any code in pods"
        return Finding("failed", message, REINSTALL)
    return judge_witnesses(
        image, await installation.client.list(PODS, None, into=Pod, labels=keys.SESSION_LABEL)
    )


def judge_witnesses(image: str, pods: list[Pod]) -> Finding:
    troubles = {f"{pod.metadata.namespace}/{pod.metadata.name}": _trouble(pod) for pod in pods}
    troubled = sorted(name for name, trouble in troubles.items() if trouble)
    if not troubled:
        return Finding("ok", f"it is on, with the image {image}, and has failed in no marked pod")
    return Finding(
        "warning",
        f"it has failed in {some_of(troubled)}. In the first, {troubles[troubled[0]]}",
        "Set witness.image to a static busybox that every node can pull without a login, and exempt the "
        "evicter from admission rules on pods/ephemeralcontainers. See docs/reference/witness.md.",
    )


def _trouble(pod: Pod) -> str:
    if pod.metadata.deletion_timestamp or pod.finished:
        return ""
    error = read_marks(pod.metadata).state.witness_error
    latest = {each.container: each.failure for each in witnesses_of(pod)}
    return next(filter(None, ("" if error == ON_WINDOWS else error, *latest.values())), "")
