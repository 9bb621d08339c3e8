"""The real kubectl, pointed at one namespace. Wherever a pod is asked for, its name or its object will do."""

import json
import secrets
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from devtools import api, credentials, objects
from devtools.shell import DevError
from tests.cluster.harness.commands import Session, Terminal, protocol, run
from tests.cluster.harness.waiting import PATIENCE, wait_until


def name_of(thing):
    return thing if isinstance(thing, str) else thing["metadata"]["name"]


def labels(thing):
    return thing["metadata"].get("labels", {})


def annotations(thing):
    return thing["metadata"].get("annotations", {})


def sessions(pod):
    """The pod's session records, by id."""
    pairs = ((*key.partition("/")[::2], value) for key, value in annotations(pod).items())
    return {name: json.loads(value) for prefix, name, value in pairs if prefix == "session.podshed.dev"}


def is_ready(pod):
    conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def _delete_if_possible(path):
    with suppress(DevError):
        api.request("DELETE", path)


@contextmanager
def own_namespace(prefix="test"):
    with ExitStack() as cleanup:
        yield Cluster("default", cleanup).new_namespace(f"{prefix}-{secrets.token_hex(4)}")


class Cluster:
    def __init__(self, namespace, cleanup):
        self.namespace = namespace
        self.cleanup = cleanup  # an ExitStack that unwinds when the test ends

    def new_namespace(self, name=None):
        other = Cluster(name or f"{self.namespace}-{secrets.token_hex(2)}", self.cleanup)
        path = f"/api/v1/namespaces/{other.namespace}"
        api.request("POST", "/api/v1/namespaces", {"metadata": {"name": other.namespace}})
        self.cleanup.callback(_delete_if_possible, path)
        # Pods are refused until the default account exists, so don't wait for the controller to make it.
        api.request("POST", f"{path}/serviceaccounts", {"metadata": {"name": "default"}}, none_on=[409])
        return other

    def command(self, *arguments, user=None, groups=()):
        who = [f"--as={user}"] if user else []
        return [
            "kubectl",
            f"--namespace={self.namespace}",
            *who,
            *(f"--as-group={g}" for g in groups),
            *arguments,
        ]

    def kubectl(self, *arguments, user=None, groups=(), **options):
        """Takes the options of run(), and returns a CompletedProcess."""
        __tracebackhide__ = True
        return run(*self.command(*arguments, user=user, groups=groups), **options)

    def apply(self, *manifests, **options):
        """Each manifest is a dict or YAML text. With text or options, this returns what kubectl said."""
        if not options and all(isinstance(each, dict) and objects.knows(each["kind"]) for each in manifests):
            for manifest in manifests:
                if not objects.create(self.namespace, manifest):
                    self.apply(json.dumps(manifest))
            return None
        documents = (text if isinstance(text, str) else json.dumps(text) for text in manifests)
        return self.kubectl(
            "apply", "--filename=-", stdin="".join(f"---\n{d}\n" for d in documents), **options
        )

    def get(self, kind, name):
        """The object, or None."""
        if objects.knows(kind):
            return objects.get(self.namespace, kind, name_of(name))
        found = self.kubectl("get", kind, name_of(name), "--ignore-not-found", "--output=json").stdout
        return json.loads(found) if found else None

    def list(self, kind, selector=""):
        if objects.knows(kind):
            return objects.listing(self.namespace, kind, selector)
        found = self.kubectl("get", kind, f"--selector={selector}", "--output=json").stdout
        return json.loads(found)["items"]

    def patch(self, kind, name, patch, *flags, **options):
        return self.kubectl(
            "patch", kind, name_of(name), "--type=merge", "-p", json.dumps(patch), *flags, **options
        )

    def events(self, about=None, reason=None):
        return [
            event
            for event in self.list("events")
            if (about is None or event["involvedObject"].get("name") == name_of(about))
            and reason in (None, event.get("reason"))
        ]

    def start(self, manifest):
        """Apply a pod or a workload from build, and return its pods once they are ready."""
        self.apply(manifest)
        return self.ready_pods(name_of(manifest), manifest["spec"].get("replicas", 1))

    def ready_pods(self, app, count=1, *, other_than=(), timeout=PATIENCE):
        """Wait for count ready pods labelled app=APP, not counting the pod objects in other_than."""
        old = {pod["metadata"]["uid"] for pod in other_than}

        def enough():
            pods = [pod for pod in self.list("pods", f"app={app}") if pod["metadata"]["uid"] not in old]
            ready = [pod for pod in pods if is_ready(pod)]
            assert len(ready) >= count, [(name_of(pod), pod["status"]) for pod in pods]
            return ready

        return wait_until(enough, f"{count} ready pods of {app}", timeout=timeout + 3 * count)

    def current(self, pod):
        """This very pod as it is now, or None once it is terminating, gone, or replaced under its name."""
        now = self.get("pod", pod)
        same = now and now["metadata"]["uid"] == pod["metadata"]["uid"]
        return now if same and "deletionTimestamp" not in now["metadata"] else None

    def evict(self, pod, *, dry_run=False, **options):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{name_of(pod)}/eviction" + "?dryRun=All" * dry_run
        return self.kubectl("create", "--raw", path, "--filename=-", stdin=json.dumps(eviction), **options)

    def wait_evicted(self, pod, timeout=PATIENCE):
        def evicted():
            now = self.current(pod)
            assert now is None, (labels(now), annotations(now))
            return True

        wait_until(evicted, f"{name_of(pod)} to go", timeout=timeout)

    def exec(self, pod, *command, container=None, spdy=False, **options):
        __tracebackhide__ = True
        where = [f"--container={container}"] if container else []
        return self.kubectl("exec", name_of(pod), *where, "--", *command, env=protocol(spdy), **options)

    def open_session(self, pod, *, container=None, spdy=False, user=None, groups=(), timeout=PATIENCE):
        """Return once a shell in the pod has answered. It is killed when the test ends."""
        where = [f"--container={container}"] if container else []
        command = self.command("exec", "--stdin", name_of(pod), *where, "--", "sh", user=user, groups=groups)
        session = Session(command, protocol(spdy))
        self.cleanup.callback(session.kill)
        try:
            session.send("true", timeout)
        except AssertionError:
            session.kill()  # an open stream would hide the end of every session on the node
            raise
        return session

    def open_terminal(self, pod, *, container=None, user=None):
        """`kubectl exec -it`. Return once the shell has shown its prompt."""
        where = [f"--container={container}"] if container else []
        terminal = Terminal(self.command("exec", "-it", name_of(pod), *where, "--", "sh", user=user))
        self.cleanup.callback(terminal.close)
        wait_until(lambda: "# " in terminal.output or "$ " in terminal.output, "the shell's prompt")
        return terminal

    def allow(self, user, verbs, resources, api_groups=("",)):
        """Grant rights in this namespace. A service account is system:serviceaccount:NAMESPACE:NAME."""
        name = f"allow-{secrets.token_hex(3)}"
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        rule = {"apiGroups": [*api_groups], "resources": [*resources], "verbs": [*verbs]}
        binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": user}]}
        self.apply({**rbac, "kind": "Role", "rules": [rule]}, {**rbac, "kind": "RoleBinding", **binding})
        resource, _, subresource = resources[0].partition("/")
        self.wait_allowed(
            user, verb=verbs[0], group=api_groups[0], resource=resource, subresource=subresource
        )

    def wait_allowed(self, user, **attributes):
        """A new grant takes a moment to take effect."""
        review = {"spec": {"user": user, "resourceAttributes": {"namespace": self.namespace, **attributes}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: api.request("POST", path, review)["status"]["allowed"], f"{user} to be allowed")

    def allow_exec(self, user):
        self.allow(user, ["get", "create"], ["pods/exec", "pods/attach"])
        self.allow(user, ["get", "list", "watch"], ["pods"])

    def kubeconfig(self, service_account=None):
        """A kubeconfig whose namespace is this one: the admin's, or that of an account, made if need be."""
        path = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())) / "kubeconfig"
        if service_account is None:
            user = credentials.user("admin")
        else:
            self.kubectl("create", "serviceaccount", service_account, check=False)
            user = {"token": self.kubectl("create", "token", service_account).stdout.strip()}
        credentials.write_kubeconfig(path, user, self.namespace)
        return path
