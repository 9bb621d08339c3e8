"""A real broker, and the real stand-in to call it with."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

from devtools import processes
from tests.cluster.harness import BUSYBOX, run, wait_until
from tests.cluster.harness.commands import environment

# What kustomize sends, less the image.
KUSTOMIZE = ["--rm", "-i", "--network", "none", "--user", "nobody", "--security-opt=no-new-privileges"]
# By default podman asks for higher limits than a process without CAP_SYS_RESOURCE may have.
PODMAN_CONFIG = '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'


def shell(script, *flags):
    return [*flags, BUSYBOX, "sh", "-c", script]


def at_once(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))


def fails_with(done, *words):
    __tracebackhide__ = True
    message = done.stderr.decode()
    assert (done.returncode, done.stdout) == (125, b""), message
    assert all(word in message for word in words), message
    return True


def once(cluster, *arguments, flags=(), env=None, stdin=b""):
    """One `docker run` under `podshed fn run`, with a broker of its own."""
    command = ["podshed", "fn", "run", "-n", cluster.namespace, *flags, "--", "docker", "run", *KUSTOMIZE]
    return run(*command, *arguments, stdin=stdin, env=env, check=False)


class Broker:
    def __init__(self, cluster, folder, *flags, config=None, env=None):
        self.cluster, self.folder = cluster, folder
        self.socket, self.config = folder / "socket", folder / "config.yaml"
        self.config.write_text(json.dumps(config or {}))
        self._command = ["podshed", "fn", "broker", "--socket", self.socket, "-n", cluster.namespace]
        self._command += ["--config", self.config, *flags]
        self._env = env
        self.start()
        run("podshed", "fn", "shim", folder)

    def start(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=environment(self._env))
        self.cluster.cleanup.callback(self.stop)
        wait_until(lambda: self.events("listening") or self.process.poll() is not None, interval=0.1)
        assert self.process.poll() is None, self.log

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def watchdog(self):
        return wait_until(lambda: [p for p in processes.everything() if p.parent == self.process.pid])[0]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def events(self, name):
        lines = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == name]

    def docker(self, *arguments, stdin=b"", env=None, **options):
        env = {"PODSHED_BROKER": self.socket, **(env or {})}
        command = [self.folder / "docker", "run", *KUSTOMIZE, *arguments]
        return run(*command, stdin=stdin, env=env, check=False, **options)

    def begin(self, marker):
        """Starts a call that prints and then hangs. Returns its stand-in and its pod once it is under way."""
        script = f"echo partial; touch /tmp/{marker}; exec sleep 1000"
        process = subprocess.Popen(
            [self.folder / "docker", "run", *KUSTOMIZE, *shell(script, "-w", f"/{marker}")],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment({"PODSHED_BROKER": self.socket}),
        )
        self.cluster.cleanup.callback(process.kill)

        def its_pod():
            if process.poll() is not None:
                raise RuntimeError(f"the call ended early: {finish(process).stderr.decode()}")
            for pod in self.pods("Running"):
                if pod["spec"]["containers"][0].get("workingDir") == f"/{marker}":
                    self.cluster.exec(pod, "ls", f"/tmp/{marker}", container="function")
                    return pod
            return None

        return process, wait_until(its_pod, "the function to start")

    def pods(self, phase=None):
        name = self.events("listening")[0]["broker"]
        pods = self.cluster.list("pods", f"podshed.dev/function={name}")
        return [pod for pod in pods if phase in (None, pod["status"]["phase"])]

    def spares(self, count):
        return wait_until(lambda: len(pods := self.pods("Running")) == count and pods, f"{count} spare pods")


def finish(process):
    stdout, stderr = process.communicate(timeout=90)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def pod_listing(cluster):
    return json.loads(cluster.kubectl("get", "--raw", f"/api/v1/namespaces/{cluster.namespace}/pods").stdout)


def most_pods_since(cluster, listing):
    """The most pods that the namespace has held at once, by the API server's own history."""
    query = f"watch=1&timeoutSeconds=2&resourceVersion={listing['metadata']['resourceVersion']}"
    history = cluster.kubectl("get", "--raw", f"/api/v1/namespaces/{cluster.namespace}/pods?{query}").stdout
    steps = ({"ADDED": 1, "DELETED": -1}.get(json.loads(line)["type"], 0) for line in history.splitlines())
    return max(accumulate(steps, initial=len(listing["items"])))
