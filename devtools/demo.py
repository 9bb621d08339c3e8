"""./dev demo: each part of podshed at work on the local cluster, in a namespace and folder of its own."""

import os
import re
import secrets
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from devtools import credentials, registry
from devtools.layout import CHECKOUT, REGISTRY
from devtools.narration import own_namespace, quietly, shell_in, show, show_when, tell

PODS = "kubectl get pods -l app=web -L podshed.dev/session"
WEB = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {REGISTRY}/shop:1
"""


def _start_web() -> str:
    files = {**registry.busybox_files(), "www/index.html": "As it is in Git\n"}
    registry.push("shop:1", files, {"Cmd": ["httpd", "-f", "-h", "/www"], "Env": ["PATH=/bin"]})
    Path("web.yaml").write_text(WEB)
    show("kubectl apply -f web.yaml")
    return show_when(PODS, "1/1 +Running").splitlines()[1].split()[0]


def sessions() -> None:
    tell("Here podshed evicts a pod 2 s after its last session. First, a small web app.")
    pod = _start_web()
    show_when(f"curl -s {_address_of(pod)}", "As it is in Git")

    tell("In another pod on the same node, somebody has opened a shell and forgotten it.")
    quietly(f"kubectl run other --image={REGISTRY}/shop:1")
    show_when("kubectl get pod other", "1/1 +Running")
    with shell_in("other"):
        _visit(pod)
        tell("podshed has Kubernetes replace the pod, and the change goes with it.")
        show(f"kubectl podshed release {pod}")
        clean = _replacement_of(pod, PODS)
        show_when(f"curl -s {_address_of(clean)}", "As it is in Git")
        tell("The other pod stays, because somebody is still inside.")
        show("kubectl podshed status other", expect="State: +active")
    tell("The web app's old pod has gone, and its history stays.")
    show_when(f"kubectl podshed history {pod}", r"(?s)Fate: +evicted.*exec sh.*held.*/www/index.html")


def _visit(pod: str) -> None:
    tell(
        "Somebody else opens an ordinary shell in the web app, is told what will happen, and changes a file."
    )
    with shell_in(pod, "echo 'Patched by hand' > /www/index.html"):
        tell("The pod no longer matches Git. It was marked before the shell started.")
        show(f"curl -s {_address_of(pod)}", expect="Patched by hand")
        show(PODS, expect="active")
        tell("A hold gives us more than 2 s to look at it.")
        show(f"kubectl podshed hold {pod} --for 1h --reason demo")
    tell("The pod's witness sees the session end, though the other shell is open, and lists what changed.")
    show_when(f"kubectl podshed status {pod}", r"(?s)\(witness\).*/www/index.html")


def incident() -> None:
    tell("A small web app, and what the policy would make of a shell in it.")
    pod = _start_web()
    show("kubectl podshed policy deploy/web --user intruder -- sh | grep -v '^Not rule'", expect="is due 2s")
    tell("An intruder opens a shell, and holds the pod. An ordinary taint waits for both.")
    with shell_in(pod):
        show(f"kubectl podshed hold {pod} --for 30d --reason mine", expect="maxHold")
        show(f"kubectl podshed taint {pod} --reason 'reverse shell'", expect="held by.*waits for")
        tell("With --now it doesn't.")
        show(f"kubectl podshed taint {pod} --now --reason 'reverse shell'", expect="to go now")
        pod = _replacement_of(pod, PODS)

    tell("The intruder comes back. This time we keep the pod as evidence.")
    quietly("kubectl expose deployment web --port 80")
    with shell_in(pod, "echo miner > /tmp/dropped"):
        show(f"kubectl podshed quarantine {pod} --reason 'dropped a file'", expect="quarantined")
    tell("It has left the Service, and the Deployment has replaced it.")
    _replacement_of(pod, PODS)
    show("kubectl podshed status deploy/web", expect="quarantined")
    tell("An editor of the namespace can neither enter it nor remove it. An admin can look inside.")
    quietly("kubectl create rolebinding editor --clusterrole edit --user editor")
    show_when(f"kubectl --as editor exec {pod} -- rm /tmp/dropped", "is quarantined")
    show(f"kubectl --as editor delete pod {pod}", expect="is quarantined", fails=True)
    show(f"kubectl exec {pod} -- cat /tmp/dropped", expect="miner")
    tell("Clearing it doesn't put it back in service, and the history has all of it.")
    show(f"kubectl podshed clear {pod} --reason 'examined'", expect="out of service")
    show_when(f"kubectl podshed history {pod}", r"(?s)quarantined, dropped a file.*out of quarantine")


def keystone() -> None:
    _copy_example("keystone")
    tell("This pod's guard exits if the served files change. One label makes it a keystone.")
    show("grep podshed.dev/keystone keystone/guard.yaml")
    show("kubectl apply -f keystone/guard.yaml")
    pod = show_when("kubectl get pods", "2/2 +Running").splitlines()[1].split()[0]
    tell("An intruder changes the site, and keeps their shell open. The pod goes all the same.")
    with shell_in(pod, "echo defaced > /site/index.html", container="web"):
        clean = _replacement_of(pod, "kubectl get pods")
    show_when(f"curl -s {_address_of(clean)}:8080", "hello")
    _show_events(pod)

    tell("This Job has a proxy that never exits. With finish-with, the Job completes when its worker does.")
    show("grep podshed.dev/finish-with keystone/meshed-cronjob.yaml")
    show("kubectl apply -f keystone/meshed-cronjob.yaml")
    show("kubectl create job report-now --from=cronjob/report")
    show_when("kubectl get job report-now", "1/1")


def functions() -> None:
    _copy_example("functions/kustomize")
    for name in ("add-quota", "no-latest"):
        _push_script(name, f"functions/images/{name}/function.sh")
    quietly("sed -i -e 's/set-team.yaml, //' -e /^#/d kustomize/kustomization.yaml")  # it needs Node.js

    tell("This kustomization has two containerized functions, for which kustomize calls `docker`.")
    show("cat kustomize/kustomization.yaml")
    tell("podshed stands in for docker, and runs each function in an unprivileged pod that is used once.")
    build = "podshed fn run -- kustomize build --enable-alpha-plugins kustomize"
    show(build, expect="kind: ResourceQuota")
    tell("A function that fails, fails the build.")
    show("sed -i s/shop:1.4/shop:latest/ kustomize/deployment.yaml")
    show(build, expect="tagged latest", fails=True)


def render() -> None:
    _copy_example("render/helm-function-kustomize")
    _push_script("set-team", "render/set-team/set-team")
    tell("A pipeline passes a Helm chart through a function, which runs in a pod, and then an overlay.")
    show("cat helm-function-kustomize/podshed.yaml")
    tell("The Argo CD plugin runs this same command.")
    show("podshed render helm-function-kustomize", expect="(?s)(?=.*production-web).*team: checkout")


def actions() -> None:
    _copy_example("actions")
    quietly(f"sed -i 's/namespace: shop/namespace: {own_namespace()}/' actions/*.yaml")
    tell("A namespace opts in, and says which of its service accounts actions may run as.")
    show("kubectl apply -f actions/opt-in.yaml")
    tell("This action creates a Job and waits for its outcome, in a pod of its own under that account.")
    show("cat actions/migrate.yaml")
    show("kubectl apply -f actions/migrate.yaml")
    show_when("kubectl get resourceactions", "Succeeded")
    show("kubectl get resourceaction migrate -o jsonpath='{.status.outputs}{\"\\n\"}'", expect="migrate-")


PARTS = {part.__name__: part for part in (sessions, incident, keystone, functions, render, actions)}


def play(part: str) -> None:
    namespace = f"demo-{secrets.token_hex(2)}"
    quietly(f"kubectl create namespace {namespace}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["KUBECONFIG"] = f"{folder}/kubeconfig"
        credentials.write_kubeconfig(Path(folder, "kubeconfig"), credentials.user("admin"), namespace)
        try:
            PARTS[part]()
        finally:
            quietly(f"kubectl delete namespace {namespace} --wait=false")


def _replacement_of(pod: str, listing: str) -> str:
    only_another_ready_pod = rf"\A.*\n(?!{pod})\S+ +(\d)/\1 +Running.*\n\Z"
    return show_when(listing, only_another_ready_pod).splitlines()[1].split()[0]


def _show_events(pod: str) -> None:
    tell("The Events keep the story.")
    show_when(f"kubectl events --for pod/{pod} | grep -E 'Session|Keystone|Evict'", "Evict")


def _address_of(pod: str) -> str:
    return quietly(f"kubectl get pod {pod} -o jsonpath={{.status.podIP}}")


def _copy_example(name: str) -> None:
    """With the local registry's images in place of those that the example names."""
    copy = Path(shutil.copytree(CHECKOUT / "examples" / name, Path(name).name))
    for file in copy.rglob("*.yaml"):
        text = file.read_text().replace("registry.example/", f"{REGISTRY}/demo/")
        file.write_text(re.sub(r"busybox:[\w.-]+", f"{REGISTRY}/busybox:latest", text))


def _push_script(name: str, script: str) -> None:
    files = {**registry.busybox_files(), "function": CHECKOUT / "examples" / script}
    registry.push(f"demo/{name}:1", files, {"Entrypoint": ["/function"], "Env": ["PATH=/bin"]})
