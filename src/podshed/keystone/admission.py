"""The two webhooks: one applies `finish-with`, the other warns of mistakes. Neither ever refuses."""

import msgspec
from prometheus_client import Counter

from podshed.keystone.finish_with import sidecar_patch
from podshed.keystone.mistakes import misplaced, mistakes
from podshed.kube.objects import Fields, Json, Metadata, PodSpec
from podshed.service.admission import AdmissionRequest, Verdict

_MOST_WARNINGS = 10  # the API server passes on about 4,000 characters

_CONVERSIONS = Counter("podshed_finish_with_patches", "Times that a pod's containers were made sidecars.")


class _Template(Fields, frozen=True):
    metadata: Metadata = Metadata()
    spec: PodSpec = PodSpec()


class _WorkloadSpec(Fields, frozen=True):
    template: _Template | None = None
    job_template: "_Workload | None" = None


class _Workload(Fields, frozen=True):
    metadata: Metadata = Metadata()
    spec: _WorkloadSpec = _WorkloadSpec()


async def finish_with(request: AdmissionRequest) -> Verdict:
    if request.operation != "CREATE" or request.kind.kind != "Pod" or request.sub_resource:
        return Verdict()
    patch = sidecar_patch(msgspec.json.decode(request.object, type=Json))
    if patch and not request.dry_run:
        _CONVERSIONS.inc()
    return Verdict(json_patch=patch)


async def warn_of_mistakes(request: AdmissionRequest) -> Verdict:
    if request.kind.kind == "Pod":
        pod = msgspec.json.decode(request.object, type=_Template)
        found = mistakes(pod.metadata, pod.spec)
    else:
        found = _workload_mistakes(msgspec.json.decode(request.object, type=_Workload))
    shown = found[:_MOST_WARNINGS]
    if len(found) > len(shown):
        shown.append(f"and {len(found) - len(shown)} more")
    return Verdict(warnings=[f"podshed: {mistake}" for mistake in shown])


def _workload_mistakes(workload: _Workload) -> list[str]:
    job = workload.spec.job_template or workload
    template = job.spec.template
    if template is None:
        return []
    above = [*misplaced(workload.metadata, template.metadata), *misplaced(job.metadata, template.metadata)]
    return [*dict.fromkeys(above), *mistakes(template.metadata, template.spec)]
