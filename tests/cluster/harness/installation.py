"""The installed release: to use beside other tests, or to change alone and have it put back."""

import base64
import http.client
import json
import signal
import socket
import ssl
import urllib.request
from contextlib import ExitStack, contextmanager

from prometheus_client.parser import text_string_to_metric_families

from devtools import audit_feed, cluster, components, hosts, locks, release, workers
from devtools.layout import FIRST_NODE, NAMESPACE, NODE_NAME, STATE
from tests.cluster.harness.namespace import Cluster, name_of
from tests.cluster.harness.node import process_of
from tests.cluster.harness.waiting import PATIENCE, wait_until

# Left behind by a test that was killed, so that the next one puts the release back.
_DISTURBED = STATE / "disturbed"


@contextmanager
def using():
    with locks.installation().hold(exclusive=False), ExitStack() as cleanup:
        release.image()  # fails, with the way out, if nothing is installed
        if _DISTURBED.exists() and not Installation.depth:
            with changing():
                pass
        yield Release(cleanup)


@contextmanager
def changing():
    with locks.installation().hold(exclusive=True), ExitStack() as cleanup:
        installation = Installation(cleanup)
        if not Installation.depth:
            if _DISTURBED.exists():
                workers.resize(1)
                installation.restore()
            _DISTURBED.touch()
            cleanup.callback(_DISTURBED.unlink)
            cleanup.callback(installation.restore)
        Installation.depth += 1
        try:
            yield installation
        finally:
            Installation.depth -= 1


class Release(Cluster):
    """kubectl in podshed's namespace. A component is "recorder", "evicter" or "actions"."""

    chart = release.CHART

    def __init__(self, cleanup):
        super().__init__(NAMESPACE, cleanup)

    @property
    def image(self):
        return release.image()

    @property
    def value_flags(self):
        """The --values flags that ./dev up gives helm."""
        return release.value_flags()

    def pods(self, component):
        return [pod for pod in release.pods(component) if "deletionTimestamp" not in pod["metadata"]]

    def leader(self, component="evicter", *, other_than=None, timeout=PATIENCE):
        """The pod that the Lease names."""

        def holder():
            pod = release.leader(component)
            return pod if pod and (other_than is None or name_of(pod) != name_of(other_than)) else None

        return wait_until(holder, f"a leader of {component}", timeout=timeout)

    def logs(self, component):
        return "".join(self.kubectl("logs", name_of(pod), check=False).stdout for pod in self.pods(component))

    def reviewer(self, namespace, pod):
        """A function that tells one recorder of an exec, as the API server would, and returns the status."""
        webhook = self.get("validatingwebhookconfiguration", "podshed")["webhooks"][0]["clientConfig"]
        trust = ssl.create_default_context(cadata=base64.b64decode(webhook["caBundle"]).decode())
        request = {"uid": "1", "namespace": namespace, "name": pod, "subResource": "exec", "object": {}}

        def post(recorder, path=webhook["service"]["path"]):
            address = recorder["status"]["podIP"], 8443
            connection = http.client.HTTPConnection(*address)
            plain = socket.create_connection(address, timeout=30)
            with trust.wrap_socket(plain, server_hostname="podshed-recorder.podshed.svc") as connection.sock:
                connection.request("POST", path, json.dumps({"request": request}))
                return connection.getresponse().status

        return post

    def metrics(self, component):
        """Every sample of every replica, or of one pod if that is what is given."""
        samples = []
        for pod in self.pods(component) if isinstance(component, str) else [component]:
            with urllib.request.urlopen(
                f"http://{pod['status']['podIP']}:8080/metrics", timeout=30
            ) as answer:
                families = text_string_to_metric_families(answer.read().decode())
            samples += [sample for family in families for sample in family.samples]
        return samples

    def metric(self, component, name, **labels):
        """The sum of the samples that have this name and these labels."""
        samples = self.metrics(component)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class Installation(Release):
    depth = 0  # a test's fixture may nest inside its module's; only the outer one restores

    def __init__(self, cleanup):
        super().__init__(cleanup)
        self._had_audit_feed = audit_feed.is_on()

    def upgrade(self, values=None, *, wait=True):
        """helm upgrade with these values on top of those of ./dev up. Earlier calls don't add up."""
        release.apply(values)
        if wait:
            self.wait_ready()

    @contextmanager
    def reinstalled_afterwards(self):
        """For a block that uninstalls the release."""
        original = self.get("secret", "podshed-tls")
        try:
            yield
        finally:
            self.wait_for_namespace_to_go()
            # With its CA back, the API server's audit webhook needs no restart.
            self.upgrade(wait=False)
            self.patch("secret", "podshed-tls", {"data": original["data"]})

    def wait_for_namespace_to_go(self):
        """Helm can't create the functions' namespace while the last one is terminating."""

        def is_terminating():
            namespace = self.get("namespace", "podshed-functions")
            return namespace and "deletionTimestamp" in namespace["metadata"]

        wait_until(lambda: not is_terminating(), timeout=180)

    def wait_ready(self):
        release.wait_until_rolled_out()
        if self.pods("evicter"):
            self.leader()

    def audit(self, on=True, *, with_writes=False):
        """Under the feed's own policy, audit_log() has no evictions or other writes, unless asked for."""
        audit_feed.switch(on)
        policy = f"--audit-policy-file={components.audit_policy()}"
        command = [*hosts.command_of(FIRST_NODE, "kube-apiserver"), policy]
        if with_writes and on and hosts.configure(FIRST_NODE, command):
            cluster.restart_control_plane()

    def scale(self, component, replicas):
        self.kubectl("scale", f"deployment/podshed-{component}", f"--replicas={replicas}")
        self.wait_ready()

    def signal(self, pod, number):
        process = wait_until(lambda: process_of(self.get("pod", pod)), f"{name_of(pod)} to be running")
        process.signal(number)
        return process

    def kill(self, pod):
        """kill -9 the pod's process. The kubelet restarts it, later each time."""
        process = self.signal(pod, signal.SIGKILL)
        wait_until(lambda: not process.is_alive())
        # A new pod has no back-off for the next test to sit through.
        self.cleanup.callback(self.kubectl, "delete", "pod", name_of(pod), "--wait=false", check=False)

    @contextmanager
    def frozen(self, pod):
        """SIGSTOP the pod's process for the length of the block."""
        process = self.signal(pod, signal.SIGSTOP)
        try:
            yield
        finally:
            process.signal(signal.SIGCONT)

    def restart(self, program, node=NODE_NAME):
        """kill -9 "kube-apiserver", "kubelet" or "containerd", and wait until it is back."""
        cluster.restart(program, hosts.named(node))

    def restore(self):
        """Put back values, replicas and the audit feed, and lift a pause or a brake."""
        release.apply()
        state = self.get("configmap", "podshed-state")
        if state and state.get("data"):
            self.patch("configmap", state, {"data": None})
        release.wait_until_rolled_out()
        audit_feed.switch(self._had_audit_feed)
        release.wait_until_working()
