"""The requests that the evicter makes, answered from the model cluster."""

import msgspec

from podshed.kube.resources import PODS, REPLICA_SETS
from tests.unit.eviction.model.cluster import HASH, PROGRESS_DEADLINE
from tests.unit.fake_client import refusal


class Api:
    """`world` may act before each request, and hears of each write."""

    def __init__(self, cluster, world):
        self._cluster, self._world = cluster, world

    async def find(self, resource, _namespace, name, *, into):
        self._world.before_request()
        cluster, template_hash = self._cluster, name.removeprefix("web-")
        metadata, status = {"name": name, "uid": name}, {}
        spec = {"selector": {"matchLabels": {"app": "web"}}, "replicas": cluster.replicas}
        if resource is not REPLICA_SETS:
            spec["strategy"] = {"type": "Recreate" if cluster.shape == "Recreate" else "RollingUpdate"}
            spec["progressDeadlineSeconds"] = PROGRESS_DEADLINE
        else:
            spec["replicas"] = cluster.sets[template_hash]
            kind = (
                ("argoproj.io/v1alpha1", "Rollout")
                if cluster.shape == "Rollout"
                else ("apps/v1", "Deployment")
            )
            owner = {"apiVersion": kind[0], "kind": kind[1], "name": "web", "uid": "web", "controller": True}
            metadata["ownerReferences"] = [owner]
            if cluster.new_pods == "over quota" and len(cluster.members(template_hash)) < spec["replicas"]:
                failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
                status["conditions"] = [failure | {"message": "exceeded quota: pods"}]
        return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, into)

    async def list(self, resource, _namespace, *, into, labels=""):
        self._world.before_request()
        cluster = self._cluster
        if resource is PODS:
            return [pod.view(cluster.clock.now()) for pod in cluster.pods.values()]
        selector = {"app": "web", **({HASH: "v1"} if cluster.shape == "hash-selector" else {})}
        return [msgspec.convert({"metadata": {"name": "web"}, "spec": {"selector": selector}}, into)]

    async def patch(self, _resource, _namespace, name, body, *, into):
        pod, changes = self._pod(name), dict(body["metadata"])
        if changes.pop("resourceVersion") != str(pod.version):
            raise refusal(409, "the object has been modified")
        self._world.patching(pod, changes.get("labels", {}), changes.get("annotations", {}))
        self._cluster.patch(pod, **changes)
        self._world.after_write()
        return pod.view(self._cluster.clock.now())

    async def request(self, _method, _path, *, body, params, into):
        """An eviction."""
        pod, is_real = self._pod(body["metadata"]["name"]), "dryRun" not in params
        if self._world.webhook == "refuses" or (is_real and self._world.webhook == "refuses in earnest"):
            raise refusal(429, 'admission webhook "guard" denied the request')
        if not self._cluster.budget_allows(pod):
            raise refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.")
        if is_real:
            self._remove(pod)

    async def delete(self, _resource, _namespace, name, *, uid):
        pod = self._pod(name)
        assert self._world.policy.force_after is not None, f"{pod} was deleted without forceAfter"
        self._remove(pod)
        return True

    def _pod(self, name):
        self._world.before_request()
        if name not in self._cluster.pods:
            raise refusal(404, "not found")
        return self._cluster.pods[name]

    def _remove(self, pod):
        if not pod.going:
            self._world.evicting(pod)
            self._cluster.delete(pod)
            self._world.after_write()
