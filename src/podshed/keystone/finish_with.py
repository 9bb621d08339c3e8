"""`finish-with`: every other container becomes a native sidecar, which the kubelet stops after the work.

This is done as the pod is created, because nothing can stop a running pod's sidecar and keep its result.
"""

import msgspec

from podshed.keystone.labels import excepted, names_in, read_worker
from podshed.keystone.one_shots import is_one_shot
from podshed.keystone.sidecar import as_sidecar
from podshed.kube.objects import Json, Pod

# Private: tells a later call, after an injector has had its turn, which sidecars were containers.
CONVERTED = "podshed.dev/converted"
# Private: the containers that were left as they are without being named.
ONE_SHOTS = "podshed.dev/one-shots"


def sidecar_patch(manifest: Json) -> list[Json]:
    """The JSON patch for a pod that is being created. Empty if there is nothing to do, or no more."""
    pod = msgspec.convert(manifest, Pod)
    worker = read_worker(pod.metadata, pod.spec)
    if worker is None:
        return []
    containers, inits = manifest["spec"]["containers"], manifest["spec"].get("initContainers", [])
    names = [container["name"] for container in containers]
    one_shots = [each["name"] for each in containers if each["name"] != worker and is_one_shot(each)]
    stays = {worker, *one_shots, *excepted(pod.metadata)}
    converted = names_in(pod.metadata, CONVERTED)
    # Init containers that were injected since the last call must still run before any former container.
    proper = [init for init in inits if init["name"] not in converted]
    earlier = [init for init in inits if init["name"] in converted and init["name"] not in names]
    place = names.index(worker)
    before, after = (
        [each for each in part if each["name"] not in stays]
        for part in (containers[:place], containers[place:])
    )
    host_ipc = bool(manifest["spec"].get("hostIPC"))
    sidecars = [as_sidecar(other, host_ipc=host_ipc) for other in (*before, *earlier, *after)]
    if proper + sidecars == inits and one_shots == names_in(pod.metadata, ONE_SHOTS):
        return []
    annotations = {**pod.metadata.annotations, CONVERTED: ",".join(other["name"] for other in sidecars)}
    annotations.pop(ONE_SHOTS, None)
    annotations |= {ONE_SHOTS: ",".join(one_shots)} if one_shots else {}
    return [
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
        {"op": "add", "path": "/spec/initContainers", "value": proper + sidecars},
        {"op": "replace", "path": "/spec/containers", "value": [c for c in containers if c["name"] in stays]},
    ]
