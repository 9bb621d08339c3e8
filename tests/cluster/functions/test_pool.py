"""The lasting broker's pool of started pods."""

import socket
import time
from functools import partial
from urllib.request import urlopen

from podshed.cli.broker_options import parse_settings
from podshed.functions.protocol.calls import Call
from podshed.functions.runner import open_runner
from tests.cluster.functions.rig import at_once, most_pods_since, pod_listing, shell
from tests.cluster.harness import BUSYBOX, REGISTRY, busybox_files, name_of, push_image, wait_until


def test_a_spare_serves_one_call_is_replaced_and_may_vanish_unnoticed(cluster, start_broker):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    broker = start_broker("--spares=1", "--warm", BUSYBOX, f"--port={port}")

    def metrics():
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as answer:
            return answer.read().decode()

    [first] = broker.spares(1)
    wait_until(lambda: 'podshed_function_pods{state="spare"} 1.0' in metrics())
    assert broker.docker(BUSYBOX, "hostname").stdout.decode().strip() == name_of(first)
    wait_until(lambda: cluster.get("pod", first) is None)
    assert 'podshed_function_call_seconds_count{start="warm"} 1.0' in metrics()

    # To the API server this pod still looks fine, as one does that died a moment ago.
    [second] = broker.spares(1)
    cluster.exec(second, "mkdir", "/.podshed/claimed", container="function")
    done = broker.docker(BUSYBOX, "hostname")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().strip() != name_of(second)
    used = {name_of(second), done.stdout.decode().strip()}

    [third] = wait_until(lambda: [pod for pod in broker.pods() if name_of(pod) not in used])
    cluster.kubectl("delete", "pod", name_of(third), "--wait=false")
    wait_until(lambda: {name_of(pod) for pod in broker.pods()} - used - {name_of(third)})
    assert broker.stop() == 0
    assert broker.pods() == []


def test_a_moved_tag_never_runs_from_the_pool_against_pull_always(cluster, start_broker):
    def push(word):
        files = busybox_files() | {"word": word}
        return push_image(f"{cluster.namespace}/moving:1", files, {"Cmd": ["/bin/cat", "/word"]})

    image, broker = push("old"), start_broker("--spares=1")
    assert broker.docker(image).stdout == b"old"
    used = wait_until(lambda: broker.events("call"))[0]["pod"]
    [spare] = wait_until(lambda: [pod for pod in broker.pods() if name_of(pod) != used])
    pinned = spare["spec"]["containers"][0]["image"]
    assert pinned.startswith(f"{REGISTRY}/{cluster.namespace}/moving@sha256:")
    push("new")
    assert broker.docker("--pull", "always", image).stdout == b"new"
    wait_until(lambda: cluster.get("pod", spare) is None)
    assert broker.docker(pinned).stdout == b"old"


def test_calls_beyond_the_bound_or_the_quota_wait_their_turn(cluster, start_broker):
    def burst(broker, count):
        inputs = [f"call {number}".encode() for number in range(count)]
        done = at_once(*(partial(broker.docker, BUSYBOX, "cat", stdin=data) for data in inputs))
        assert [(call.returncode, call.stdout, call.stderr) for call in done] == [(0, d, b"") for d in inputs]

    tight = cluster.new_namespace()
    tight.kubectl("create", "quota", "one", "--hard=pods=1")
    wait_until(lambda: tight.get("quota", "one")["status"].get("used"))
    bounded, limited = start_broker("--spares=0", "--max-pods=3"), start_broker(where=tight)
    before = pod_listing(cluster)
    at_once(partial(burst, bounded, 8), partial(burst, limited, 2))
    assert most_pods_since(cluster, before) == 3
    wait_until(lambda: len({call["pod"] for call in bounded.events("call")}) == 8, "a pod for each call")


def test_prepared_pods_start_together_and_serve_the_calls_that_follow(cluster, monkeypatch):
    monkeypatch.setenv("PODSHED_FUNCTION_NAMESPACE", cluster.namespace)
    call = Call(BUSYBOX, args=("hostname",))
    with open_runner(parse_settings, deadline=time.time() + 120) as runner:
        runner.prepare([call, call, call])
        pods = wait_until(lambda: len(found := cluster.list("pods")) == 3 and found)
        assert runner.call(call, b"").stdout.decode().strip() in map(name_of, pods)
    assert cluster.list("pods") == []


def test_a_secret_reaches_only_the_image_and_project_that_it_is_offered_to(
    start_broker, tmp_path, monkeypatch
):
    (tmp_path / "token").write_text("from the broker\n")
    image = push_image("functions/show-token", busybox_files(), {"Cmd": ["/bin/sh", "-c", 'echo "[$TOKEN]"']})
    secret = {"name": "TOKEN", "file": str(tmp_path / "token"), "images": [image], "projects": ["a"]}
    broker = start_broker("--spares=0", config={"secrets": [secret]})
    monkeypatch.setenv("PODSHED_BROKER", str(broker.socket))
    monkeypatch.setenv("TOKEN", "from the caller")
    with open_runner(parse_settings, project="a") as runner:
        assert runner.call(Call(image, env=(("TOKEN", None),)), b"").stdout == b"[from the broker]\n"
    assert b"nor a secret offered to this image" in broker.docker("-e", "TOKEN", image).stderr

    broker.config.write_text("allow: {images: []}")
    wait_until(lambda: broker.events("config reloaded"))
    broker.config.write_text("allow: {imagez: ['*']}")
    wait_until(lambda: "imagez" in broker.log)
    assert b"isn't on the broker's allow-list" in broker.docker(*shell("true")).stderr
