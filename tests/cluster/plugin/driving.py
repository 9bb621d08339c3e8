"""Running the plugin as its users do: through kubectl."""

import json

from tests.cluster.harness import run, wait_until


def plugin(cluster, *arguments, user=None, **options):
    __tracebackhide__ = True
    who = [f"--as={user}"] if user else []
    return run("kubectl", "podshed", *arguments, "-n", cluster.namespace, *who, **options)


def plugin_json(cluster, *arguments, **options):
    return json.loads(plugin(cluster, *arguments, "-o", "json", **options).stdout)


def reports(cluster, *arguments, **options):
    return {pod["name"]: pod for pod in plugin_json(cluster, "status", *arguments, **options)["pods"]}


def findings(cluster, *arguments, **options):
    checks = plugin_json(cluster, "doctor", *arguments, check=False, **options)["checks"]
    return {check["name"]: check for check in checks}


def give_role(cluster, user, role, can_i, *, everywhere=False):
    """Bind a ClusterRole, and wait until the words `can_i` hold for the user."""
    kind, name = "clusterrolebinding" if everywhere else "rolebinding", f"{cluster.namespace}-{role}"
    cluster.kubectl("create", kind, name, f"--clusterrole={role}", f"--user={user}")
    cluster.cleanup.callback(cluster.kubectl, "delete", kind, name, check=False)
    wait_until(lambda: cluster.kubectl("auth", "can-i", *can_i.split(), user=user))
