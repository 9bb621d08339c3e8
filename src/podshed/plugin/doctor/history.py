"""The check that records are kept, and can't be tampered with."""

from podshed.history.record import NOT_WRITTEN_REASON
from podshed.kube.objects import Fields
from podshed.kube.resources import EVENTS
from podshed.plugin.doctor.findings import REINSTALL, Finding, read_logs
from podshed.plugin.doctor.installation import Installation
from podshed.plugin.doctor.rights import enforced, guards_in

GUARD = "podshed-records"


class _Event(Fields, frozen=True):
    message: str = ""


async def check_history(installation: Installation) -> Finding:
    evicter = await installation.deployment("evicter")
    keep_for = evicter and evicter.variables.get("PODSHED_HISTORY_KEEP_FOR")
    if not keep_for:
        return Finding("off", "who was in a pod is forgotten with the pod", "Set history.enabled.")
    if GUARD not in enforced(*await guards_in(installation)):
        message = (
            f"the admission policy {GUARD} is not enforced, so a namespace's admin may alter its records"
        )
        return Finding("failed", message, REINSTALL)
    if events := await installation.client.list(
        EVENTS, None, into=_Event, fields=f"reason={NOT_WRITTEN_REASON}"
    ):
        fix = f"Let podshed write podrecords.podshed.dev. See {read_logs(installation.home, 'evicter')}."
        return Finding("warning", f"{len(events)} recent Events say that {events[-1].message}", fix)
    return Finding("ok", f"records are kept for {keep_for}, and no Event tells of an eviction without one")
