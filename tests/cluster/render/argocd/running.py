"""A real Argo CD with a Git server to read from, used as its users do: by Applications and its API."""

import base64
import itertools
import json
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp

from tests.cluster.harness import NODE_IP, name_of, run, wait_until
from tests.cluster.render.argocd import manifests
from tests.cluster.render.argocd.manifests import REPO_SERVER, SERVER
from tests.unit.render.apps import write

_PATIENCE = 240


class ArgoCD:
    """Runs in the namespace of `home`, and deploys to that of `destination`, by way of `cluster`."""

    def __init__(
        self,
        home,
        destination,
        image,
        *,
        repo_server=None,
        projects=("default",),
        settings=None,
        cluster=None,
    ):
        self.home, self.destination = home, destination
        self._numbers = itertools.count()
        self._serve_git()
        home.kubectl("apply", "--server-side", "--filename=-", stdin=_listed(manifests.definitions()))
        home.kubectl("wait", "--for=condition=Established", "crd/appprojects.argoproj.io")
        self._create(
            *manifests.settings(destination.namespace, settings or {}, cluster or {}),
            *map(manifests.project, projects),
        )
        for place in (home, destination):
            binding = ["rolebinding", SERVER, "--clusterrole=cluster-admin", "--output=json"]
            binding += [f"--serviceaccount={home.namespace}:{SERVER}", "--dry-run=client"]
            self._create(json.loads(place.kubectl("create", *binding).stdout), where=place)
        self._create(*(repo_server or [manifests.repo_server(image)]))
        [self.repo_server] = home.ready_pods(REPO_SERVER, timeout=_PATIENCE)
        self._create(manifests.server(image, self.repo_server["status"]["podIP"]))
        [server] = home.ready_pods(SERVER, timeout=_PATIENCE)
        self.url = f"http://{server['status']['podIP']}:8080"
        self.token = ""
        secret = wait_until(lambda: home.get("secret", "argocd-initial-admin-secret"))
        login = {"username": "admin", "password": base64.b64decode(secret["data"]["password"]).decode()}
        self.token = self.api("session", login)["token"]

    def _create(self, *objects, where=None):
        """The namespace `argocd` outlasts the test."""
        kubectl, listed = (where or self.home).kubectl, _listed(objects)
        kubectl("apply", "--filename=-", stdin=listed)
        self.destination.cleanup.callback(kubectl, "delete", "--filename=-", "--wait=false", stdin=listed)

    def deploy(self, manifest):
        """Returns the Application and its pod, once Argo CD knows that the one has the other."""
        app = self.sync(
            {"app/web.json": json.dumps(manifest)}, name=name_of(manifest), prune=True, selfHeal=True
        )
        [pod] = self.destination.ready_pods(name_of(manifest))
        wait_until(lambda: name_of(pod) in json.dumps(self.api(f"applications/{app}/resource-tree")))
        return app, pod

    @asynccontextmanager
    async def terminal(self, app, pod):
        """The web terminal, once its shell has answered."""
        query = {"pod": name_of(pod), "container": "main", "namespace": self.destination.namespace}
        query |= {"appName": app, "appNamespace": self.home.namespace, "projectName": "default"}
        async with (
            aiohttp.ClientSession(cookies={"argocd.token": self.token}) as http,
            http.ws_connect(f"{self.url}/terminal", params=query) as terminal,
        ):
            # What is typed while Argo CD still tries a shell that the image lacks is lost.
            while "/ #" not in (await terminal.receive_json(timeout=90))["data"]:
                pass
            yield

    def _serve_git(self):
        cleanup = self.destination.cleanup
        self._repositories = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        with socket.create_server((NODE_IP, 0)) as free:
            port = free.getsockname()[1]
        flags = [f"--listen={NODE_IP}", f"--port={port}", f"--base-path={self._repositories}", "--export-all"]
        daemon = cleanup.enter_context(subprocess.Popen(["git", "daemon", *flags], stderr=subprocess.DEVNULL))
        cleanup.callback(daemon.terminate)
        self._git_url = f"git://{NODE_IP}:{port}"

    def api(self, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers)
        with urllib.request.urlopen(request, timeout=_PATIENCE) as answer:
            return json.load(answer)

    def add(self, files, path="app", *, name=None, project="default", plugin=None, source=None, **spec):
        """Commits the files to a new repository, and returns the name of an Application for it."""
        name = name or f"app-{next(self._numbers)}"
        folder = write(self._repositories / name, files)
        git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--message=test"]):
            run(*git, *step)
        source = {"repoURL": f"{self._git_url}/{name}", "path": path, **(source or {})}
        source |= {"plugin": plugin} if plugin else {}
        destination = {"name": "here", "namespace": self.destination.namespace}
        spec |= {"project": project, "source": source, "destination": destination}
        kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
        self._create({**kind, "metadata": {"name": name}, "spec": spec})
        return name

    def outcome(self, name):
        """Who rendered the Application, and the objects or else the error that its owner sees."""

        def compared():
            status = self.home.get("application", name).get("status", {})
            return status.get("sync", {}).get("status") and status

        status = wait_until(compared, f"Argo CD to compare {name}", timeout=_PATIENCE)
        errors = [found["message"] for found in status.get("conditions", []) if "Error" in found["type"]]
        texts = [] if errors else self.api(f"applications/{name}/manifests")["manifests"]
        objects = list(map(json.loads, texts))
        return SimpleNamespace(renderer=status.get("sourceType"), objects=objects, error="\n".join(errors))

    def render(self, *arguments, **options):
        return self.outcome(self.add(*arguments, **options))

    def sync(self, files, path="app", *, name=None, **automated):
        name = self.add(files, path, name=name, syncPolicy={"automated": automated})

        def synced():
            status = self.home.get("application", name).get("status", {})
            assert status.get("sync", {}).get("status") == "Synced", status
            return True

        wait_until(synced, f"{name} to sync", timeout=_PATIENCE)
        return name


def _listed(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
