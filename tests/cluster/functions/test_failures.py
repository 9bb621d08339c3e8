"""Whatever goes wrong, the caller gets exit code 125, no stdout, and the cause."""

import signal
import socket
import threading
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import yaml

from tests.cluster.functions.rig import at_once, fails_with, finish, once, shell
from tests.cluster.harness import BUSYBOX, REGISTRY, name_of, wait_until


def test_a_pod_that_is_deleted_or_evicted_or_killed_mid_call_prints_nothing(cluster, start_broker):
    broker = start_broker("--spares=0")

    def deleted():
        process, pod = broker.begin("deleted")
        cluster.kubectl("delete", "pod", name_of(pod), "--wait=false")
        return finish(process)

    def evicted():
        process, pod = broker.begin("evicted")
        # The broker deletes the pod on seeing DisruptionTarget, which may be before the eviction does.
        cluster.patch("pod", pod, {"metadata": {"finalizers": ["example.com/hold"]}})
        cluster.evict(pod)
        cluster.patch("pod", pod, {"metadata": {"finalizers": None}})
        return finish(process)

    results = at_once(deleted, evicted, partial(broker.docker, *shell("echo partial; kill 1; sleep 1000")))
    fails_with(results[0], "its pod was deleted")
    fails_with(results[1], "its pod was evicted")
    fails_with(results[2], BUSYBOX)


def test_running_out_of_memory_is_reported_even_if_the_function_exits_0(start_broker):
    broker = start_broker("--spares=0", "--memory=32Mi")
    fails_with(broker.docker(*shell("echo partial; tail /dev/zero; exit 0")), "out of memory", "32Mi")


def test_a_broker_refuses_an_oversized_or_garbled_request_and_goes_on(start_broker):
    broker = start_broker("--spares=0", "--allow-image=nothing")
    for request, cause in (
        (bytes(5 * 2**20), b"over the limit of 4 MiB"),
        (b"GET /\n", b"can't read the call"),
    ):
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(str(broker.socket))
            with suppress(ConnectionError):
                caller.sendall(request)
            assert cause in caller.recv(1000)
    fails_with(broker.docker(BUSYBOX), "isn't on the broker's allow-list")


def test_a_call_that_takes_too_long_is_stopped(cluster, start_broker):
    broker = start_broker("--spares=0", "--timeout=4s")
    fails_with(broker.docker(*shell("echo partial; sleep 1000")), "timed out after 4 s")
    wait_until(lambda: not broker.pods())


def test_an_image_that_cannot_be_had_is_named(cluster, start_broker):
    absent, known = f"{REGISTRY}/absent:1", f"{REGISTRY}/known:1"
    broker = start_broker("--spares=0", config={"entrypoints": {known: ["/function"]}})
    lookup, pull, never, helper = at_once(
        partial(broker.docker, absent),
        partial(broker.docker, known),
        partial(broker.docker, "--pull=never", known),
        partial(once, cluster, BUSYBOX, flags=["--helper-image", absent]),
    )
    fails_with(lookup, absent, "no such image", "`entrypoints`")
    fails_with(pull, known, "the node can't pull the image")
    fails_with(never, "pull policy of Never")
    fails_with(helper, "can't pull the helper image", "--helper-image")


def test_a_pod_that_the_cluster_has_no_room_for_is_explained(cluster, tmp_path):
    full = cluster.new_namespace()
    full.kubectl("create", "quota", "full", "--hard=pods=0")
    wait_until(lambda: full.get("quota", "full")["status"].get("used"))
    config = tmp_path / "config.yaml"
    config.write_text("placement: {nodeSelector: {pool: absent}}")
    quota, unschedulable = at_once(
        partial(once, full, BUSYBOX), partial(once, cluster, BUSYBOX, flags=["--config", config])
    )
    fails_with(quota, "exceeded quota: full")
    fails_with(unschedulable, "can't be scheduled", "node affinity/selector")
    assert cluster.list("pods") == []


def test_each_missing_right_is_named(cluster):
    def without(account, verbs):
        user = f"system:serviceaccount:{cluster.namespace}:{account}"
        cluster.allow(user, verbs, ["pods"])
        return once(cluster, "--network=host", BUSYBOX, env={"KUBECONFIG": cluster.kubeconfig(account)})

    create, watch, exec_, policy = at_once(
        partial(without, "a", ["list", "watch"]),
        partial(without, "b", ["create", "delete"]),
        partial(without, "c", ["create", "list", "watch", "delete"]),
        lambda: once(cluster, BUSYBOX, env={"KUBECONFIG": cluster.kubeconfig("d")}),
    )
    fails_with(create, 'cannot create resource "pods"', "Role podshed-functions")
    fails_with(watch, 'cannot list resource "pods"')
    fails_with(exec_, "pods/exec")
    fails_with(policy, "cannot", "Role podshed-functions")


def test_no_pod_starts_behind_a_network_policy_that_was_opened(cluster):
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": spec}
    cluster.apply({**policy, "metadata": {"name": "podshed-no-network"}})
    fails_with(once(cluster, BUSYBOX), "podshed-no-network", "was changed")


def relay_cutting_after(cluster, limit):
    """A kubeconfig that reaches the API server through a relay, which drops any long answer part way."""
    path = cluster.kubeconfig()
    config = yaml.safe_load(path.read_text())
    server = urlsplit(config["clusters"][0]["cluster"]["server"])
    listener = cluster.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    cluster.cleanup.callback(listener.shutdown, socket.SHUT_RDWR)

    def copy(source, sink):
        left = limit
        with suppress(OSError):
            while left > 0 and (data := source.recv(65536)):
                sink.sendall(data)
                left -= len(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with suppress(OSError):
            while True:
                near = cluster.cleanup.enter_context(listener.accept()[0])
                far = cluster.cleanup.enter_context(socket.create_connection((server.hostname, server.port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{listener.getsockname()[1]}"
    path.write_text(yaml.safe_dump(config))
    return path


def test_a_connection_cut_in_the_middle_of_the_output_prints_none_of_it(cluster):
    kubeconfig = relay_cutting_after(cluster, 1_000_000)
    done = once(cluster, *shell("yes | head -c 5000000"), env={"KUBECONFIG": kubeconfig})
    fails_with(done, "cut off before its whole result had arrived")


def test_killing_the_stand_in_deletes_its_pod(cluster, start_broker):
    process, pod = start_broker("--spares=0").begin("orphan")
    process.kill()
    wait_until(lambda: cluster.get("pod", pod) is None)


def test_a_killed_brokers_pods_go_with_it_and_no_others_do(cluster, start_broker):
    broker, other = at_once(*[partial(start_broker, "--spares=1", "--warm", BUSYBOX)] * 2)
    [spare] = other.spares(1)
    process, _ = broker.begin("orphan")
    orphans = wait_until(lambda: len(pods := broker.pods()) == 2 and pods)
    watchdog = broker.watchdog()
    broker.process.kill()
    fails_with(finish(process), "cut off")
    wait_until(lambda: not watchdog.is_alive())
    assert [cluster.get("pod", pod) for pod in orphans] == [None, None]
    assert cluster.current(spare)


def test_if_the_watchdog_dies_with_the_broker_the_pods_stop_and_the_next_broker_removes_them(
    cluster, start_broker
):
    busy, idle = at_once(
        partial(start_broker, "--spares=0"),
        partial(start_broker, "--spares=1", "--idle=6s", "--warm", BUSYBOX),
    )
    process, _ = busy.begin("orphan")
    wait_until(idle.pods)
    for broker in (idle, busy):
        broker.watchdog().signal(signal.SIGKILL)
        broker.process.kill()
    fails_with(finish(process), "cut off")

    def phases():
        return {pod["status"]["phase"] for pod in cluster.list("pods")}

    wait_until(lambda: phases() <= {"Succeeded", "Failed"})
    assert busy.pods()
    busy.start()
    wait_until(lambda: not cluster.list("pods"))
