"""The least that Argo CD's own programs need to run. No public image can be pulled, so they are mounted."""

from devtools import tools

REPO_SERVER = "argocd-repo-server"
SERVER = "argocd-server"

_PROGRAMS = {"name": "programs", "mountPath": "/opt/argocd", "readOnly": True}
_PART_OF = {"app.kubernetes.io/part-of": "argocd"}


def definitions():
    """Argo CD checks these objects itself, so the API server need not."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.argoproj.io"},
            "spec": {
                "group": "argoproj.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
            },
        }
        for kind in ("Application", "ApplicationSet", "AppProject")
    ]


def settings(destination, more, cluster):
    """Argo CD watches a few kinds in one namespace, so other tests cost it nothing."""
    watched = "[{apiGroups: ['', apps], kinds: [ConfigMap, Pod, Service, Deployment, ReplicaSet]}]"
    here = {"name": "here", "server": "https://kubernetes.default.svc", "namespaces": destination} | cluster
    return [
        _object(
            "ConfigMap", "argocd-cm", data={"exec.enabled": "true", "resource.inclusions": watched, **more}
        ),
        _object("ConfigMap", "argocd-rbac-cm"),
        _object("Secret", "argocd-secret"),
        _object("Secret", "here", {"argocd.argoproj.io/secret-type": "cluster"}, stringData=here),
        *(_object("ServiceAccount", name) for name in (SERVER, REPO_SERVER)),
    ]


def project(name):
    spec = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    return {**_object("AppProject", name, spec=spec), "apiVersion": "argoproj.io/v1alpha1"}


def repo_server(image):
    """With the init container and the volumes that Argo CD's own manifests give a plugin."""
    var_files = {"name": "var-files", "mountPath": "/var/run/argocd"}
    plugins = {"name": "plugins", "mountPath": "/home/argocd/cmp-server/plugins"}
    copy = "cp /opt/argocd/bin/argocd /var/run/argocd && ln -s argocd /var/run/argocd/argocd-cmp-server"
    copier = {"name": "copyutil", "image": image, "command": ["sh", "-c", copy]}
    redis = {"name": "redis", "image": image, "volumeMounts": [_PROGRAMS]}
    redis["command"] = ["/opt/argocd/bin/redis-server", "--save", "", "--protected-mode", "no"]
    # Or Argo CD would refuse a symlink out of the repository before podshed is asked.
    main = _container(REPO_SERVER, image, "--redis=127.0.0.1:6379", "--allow-oob-symlinks", port=8081)
    main["volumeMounts"].append(plugins)
    return _deployment(
        REPO_SERVER,
        initContainers=[{**copier, "volumeMounts": [_PROGRAMS, var_files]}],
        containers=[main, redis],
        volumes=[{"name": name, "emptyDir": {}} for name in ("var-files", "plugins")],
        automountServiceAccountToken=False,
    )


def server(image, repo_server_address):
    # The machine may be busy, and no test is about speed.
    flags = [f"--redis={repo_server_address}:6379", f"--repo-server={repo_server_address}:8081"]
    flags += ["--repo-server-timeout-seconds=240"]
    containers = [
        _container(SERVER, image, *flags, "--insecure", port=8080),
        _container("argocd-application-controller", image, *flags, port=8082),
    ]
    return _deployment(SERVER, containers=containers, volumes=[])


def _container(name, image, *flags, port):
    env = {"ARGOCD_BINARY_NAME": name, "ARGOCD_GPG_ENABLED": "false"}
    return {
        "name": name,
        "image": image,
        "command": ["/opt/argocd/bin/argocd", *flags],
        "env": [{"name": key, "value": value} for key, value in env.items()],
        "resources": {"requests": {"cpu": "20m"}},
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "timeoutSeconds": 10},
        "volumeMounts": [_PROGRAMS],
    }


def _deployment(name, *, volumes, **pod):
    labels = {"app": name, "app.kubernetes.io/name": name}
    pod |= {"serviceAccountName": name, "terminationGracePeriodSeconds": 1}
    pod["volumes"] = [*volumes, {"name": "programs", "hostPath": {"path": str(tools.argocd())}}]
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return {**_object("Deployment", name, spec=spec), "apiVersion": "apps/v1"}


def _object(kind, name, labels=None, **fields):
    metadata = {"name": name, "labels": _PART_OF | (labels or {})}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
