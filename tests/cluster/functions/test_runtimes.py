"""With podman or Docker and no cluster, a function meets what it meets in a pod."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.cluster.functions.rig import KUSTOMIZE, PODMAN_CONFIG, at_once, fails_with, finish
from tests.cluster.harness import REGISTRY, busybox_files, push_image, run, wait_until
from tests.cluster.harness.commands import environment
from tests.unit.render.apps import write

DOCKER = pytest.param(
    "docker",
    marks=[
        pytest.mark.may_skip("Docker's client is optional"),
        pytest.mark.skipif(not shutil.which("docker"), reason="docker isn't installed"),
    ],
)
only_podman = pytest.mark.parametrize("runtime", ["podman"], indirect=True)
engines = pytest.mark.parametrize("runtime", ["podman", DOCKER], indirect=True)
everywhere = pytest.mark.parametrize("runtime", ["pods", "podman", DOCKER], indirect=True)


class Runtime:
    def __init__(self, name, env, image):
        self.name, self.env, self.image = name, env, image

    def command(self, script, *options, flags=()):
        start = ["podshed", "fn", "run", f"--runtime={self.name}", *flags, "--", "docker", "run", *KUSTOMIZE]
        return [*start, *options, self.image, *(["sh", "-c", script] if script else [])]

    def call(self, script, *options, flags=(), env=None, stdin=b"", cwd=None):
        command = self.command(script, *options, flags=flags)
        return run(*command, env=self.env | (env or {}), stdin=stdin, cwd=cwd, check=False)

    def names(self, *listing):
        found = run(self.name, *listing, env=self.env).stdout.split()
        return [name for name in found if self.image.rpartition("/")[2].partition(":")[0] in name]

    def leftovers(self):
        return self.names("ps", "--all", "--format={{.Names}}") + self.names("volume", "ls", "--quiet")


@contextmanager
def docker_service(folder, env):
    """podman, behind Docker's API."""
    address = folder / "engine"
    with subprocess.Popen(
        ["podman", "system", "service", "--time=0", f"unix://{address}"], env=environment(env), cwd=folder
    ) as service:
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                wait_until(lambda: probe.connect_ex(str(address)) == 0, interval=0.1)
            yield {"DOCKER_HOST": f"unix://{address}", "DOCKER_CONTEXT": None}
        finally:
            service.terminate()


@pytest.fixture(scope="module")
def image(module_cluster):
    files = busybox_files() | {"cache/hidden": "by the mount", "work": None}
    config = {"Env": ["PATH=/bin", "KEPT=$(HOME) $$", "REPLACED=old"], "WorkingDir": "/work", "Cmd": ["cat"]}
    image = push_image(f"{module_cluster.namespace}:1", files, config)
    yield image
    run("podman", "rmi", "--force", image, check=False)


@pytest.fixture(scope="module")
def runtime(request, module_cluster, image):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        proxies = {"proxies": {"default": {"httpProxy": "http://name:word@proxy.invalid"}}}
        files = {
            "containers.conf": PODMAN_CONFIG,
            "registries.conf": f'[[registry]]\nlocation = "{REGISTRY}"\ninsecure = true\n',
            "config.json": json.dumps(proxies),
        }
        write(folder, files)
        env = {"PODSHED_FUNCTION_NAMESPACE": module_cluster.namespace, "XDG_CACHE_HOME": folder}
        if request.param != "pods":
            env |= {"CONTAINERS_CONF": folder / "containers.conf", "KUBECONFIG": folder / "absent"}
        if request.param == "docker":
            with docker_service(
                folder, env | {"CONTAINERS_REGISTRIES_CONF": folder / "registries.conf"}
            ) as at:
                yield Runtime("docker", env | at | {"DOCKER_CONFIG": folder}, image)
        else:
            yield Runtime(request.param, env, image)


@everywhere
def test_a_detached_child_neither_holds_the_call_nor_cuts_its_output(runtime):
    data = random.Random(1).randbytes(8_000_000) + b"\x10\x11 are podman's detach keys"
    script = """
        cp /bin/busybox '/tmp/sh) R 1 1 1'
        setsid sh -c 'exec -a sleep "/tmp/sh) R 1 1 1" 1000' &
        setsid sh -c 'while :; do setsid sleep 1000 & sleep 0.05; done' &
        cat; printf 'one\\r\\n\\0\\377' >&2; exit 125
    """
    done = runtime.call(script, stdin=data, flags=["--timeout=60s"])
    assert (done.returncode, done.stderr) == (125, b"one\r\n\0\xff")
    is_same = done.stdout == data  # pytest would try to print the difference
    assert is_same


@everywhere
def test_a_function_has_the_same_user_rights_variables_and_mounts(runtime, tmp_path):
    write(tmp_path, {"in/private": "mine\n", "single": "one\n", "edited": "a\n", "out/gone": ""})
    (tmp_path / "in/private").chmod(0o600)
    script = """set -e
        id -u; id -g; pwd; grep -E 'Cap(Eff|Bnd)|NoNewPrivs|Seccomp:' /proc/self/status
        stat -c '%u %a' /in/private; cat /in/private /etc/single; stat -fc %T /scratch
        touch /tmp/x /scratch/x; touch /in/new 2>/dev/null || echo read-only
        echo b >>/edited; rm /out/gone; mkdir -m 700 /out/new
        echo made >/out/new/file; ln /out/new/file /out/z
        cat /proc/$$/environ >&2
    """
    values = {"REPLACED": "'a' \"b\" #c ", "LINES": "one\ntwo\n", "EMPTY": "", "odd.name-1": "é"}
    copied = {"KEY": "-----BEGIN\r\nkey\n", "WORD": "mine"}
    options = [f"--env={name}={value}" for name, value in values.items()] + ["-eKEY", "-eWORD", "-eUNSET"]
    options += [
        "-v./in:/in:ro",
        "-v./single:/etc/single:ro",
        "-v./edited:/edited",
        "-v./out:/out",
        "-v/scratch",
    ]
    done = runtime.call(script, *options, env=copied, cwd=tmp_path, stdin=bytes(5_000_000))
    assert done.stdout.decode().splitlines() == [
        *(
            "65534",
            "65534",
            "/work",
            f"CapEff:\t{0:016}",
            f"CapBnd:\t{0:016}",
            "NoNewPrivs:\t1",
            "Seccomp:\t2",
        ),
        *("65534 600", "mine", "one", "tmpfs", "read-only"),
    ], done.stderr
    seen = dict(pair.split("=", 1) for pair in done.stderr.decode().split("\0")[:-1])
    del seen["HOSTNAME"], seen["HOME"]
    if runtime.name == "docker":  # podman's service adds these, and Docker's API can't tell it not to
        for name in ("TERM", "container", *(n for n in os.environ if n.lower().endswith("_proxy"))):
            seen.pop(name, None)
    assert seen == {**values, **copied, "PATH": "/bin", "KEPT": "$(HOME) $$"}
    assert (tmp_path / "edited").read_text() == "a\nb\n"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["new", "z"]
    assert (tmp_path / "out/z").read_text() == "made\n"


@only_podman
@pytest.mark.parametrize("code", [0, 125])
def test_a_file_comes_back_although_the_container_is_unmounted_under_its_first_copy(runtime, tmp_path, code):
    engine = f"""#!/bin/sh
        case "$*" in "cp "*:/edited" -") mkdir {tmp_path}/unmounted 2>/dev/null && exit {code};; esac
        exec {shutil.which("podman")} "$@"
    """
    write(tmp_path, {"bin/podman": engine, "edited": "a\n"})
    (tmp_path / "bin/podman").chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    done = runtime.call("echo b >>/edited", "-v./edited:/edited", env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "unmounted").exists()
    assert (tmp_path / "edited").read_text() == "a\nb\n"


# Behind Docker's API, podman says neither why a container didn't start nor that it ran out of memory.
@only_podman
def test_a_bad_entrypoint_and_an_oom_kill_have_the_codes_that_they_have_in_a_pod(runtime):
    missing, not_a_program, hungry = at_once(
        partial(runtime.call, "", "--entrypoint=absent"),
        partial(runtime.call, "", "--entrypoint=/work"),
        partial(runtime.call, "echo partial; tail /dev/zero; exit 0", flags=["--memory=32Mi"]),
    )
    assert (missing.returncode, not_a_program.returncode) == (127, 126), (missing, not_a_program)
    fails_with(hungry, "out of memory", "32Mi")


@engines
def test_the_limits_and_rules_hold_and_leave_no_container(runtime):
    endless, slow, forbidden = at_once(
        partial(runtime.call, "cat /dev/zero"),
        partial(runtime.call, "echo partial; sleep 1000", flags=["--timeout=3s"]),
        partial(runtime.call, "id", "--user=root"),
    )
    fails_with(endless, "over the limit of 128 MiB")
    fails_with(slow, "timed out after 3 s")
    fails_with(forbidden, "asks to run as root")
    assert runtime.leftovers() == []


@engines
def test_a_cache_lasts_in_a_volume_and_a_call_without_the_network_has_none(runtime, module_cluster, tmp_path):
    name = module_cluster.namespace
    write(tmp_path, {"config": json.dumps({"caches": [{"name": name, "claim": "a", "images": ["*"]}]})})
    script = "ls /sys/class/net; echo call >>/kept/calls; cat /kept/calls"
    call = partial(runtime.call, script, f"-v{name}:/kept", flags=["--config", tmp_path / "config"])
    try:
        assert [call().stdout for _ in range(2)] == [b"lo\ncall\n", b"lo\ncall\ncall\n"]
    finally:
        run(runtime.name, "volume", "rm", *runtime.leftovers(), env=runtime.env)


def pipeline(folder, image):
    container = json.dumps({"container": {"image": image}})
    metadata = {"name": "a", "annotations": {"config.kubernetes.io/function": container}}
    steps = [{"kustomize": {}}, {"function": {"image": image}}]
    files = {
        "podshed.yaml": json.dumps(
            {"apiVersion": "podshed.dev/v1alpha1", "kind": "Pipeline", "steps": steps}
        ),
        "kustomization.yaml": "{resources: [map.yaml], transformers: [same.yaml]}",
        "same.yaml": json.dumps({"apiVersion": "a/v1", "kind": "Same", "metadata": metadata}),
        "map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: é\n",
    }
    write(folder, files)


@everywhere
def test_a_render_prints_the_same_bytes_even_with_a_stand_in_first_on_path(runtime, tmp_path):
    pipeline(tmp_path, runtime.image)
    run("podshed", "fn", "shim", tmp_path / "bin")
    env = runtime.env | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    done = run("podshed", "render", tmp_path, "--runtime", runtime.name, env=env)
    assert done.stdout == (tmp_path / "map.yaml").read_text()


@only_podman
def test_a_tag_that_has_moved_is_pulled_again(runtime, module_cluster):
    for word in ("old", "new"):
        image = push_image(
            f"{module_cluster.namespace}/moving:1", busybox_files(), {"Cmd": ["/bin/echo", word]}
        )
        assert Runtime("podman", runtime.env, image).call("").stdout == f"{word}\n".encode()
        built = run("podman", "image", "inspect", "--format={{.Id}}", image).stdout.strip()
        module_cluster.cleanup.callback(run, "podman", "rmi", "--force", built, check=False)


@only_podman
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_container_outlives_a_render_that_is_stopped(runtime, tmp_path, number):
    step = {"image": runtime.image, "mounts": [{"src": "f", "dst": "/bin/cat"}, {"src": ".", "dst": "/in"}]}
    (tmp_path / "f").write_text("#!/bin/sh\ntrap '' INT TERM; sleep 1000\n")
    (tmp_path / "f").chmod(0o755)
    header = {"apiVersion": "podshed.dev/v1alpha1", "kind": "Pipeline"}
    write(tmp_path, {"podshed.yaml": json.dumps({**header, "steps": [{"function": step}]})})
    process = subprocess.Popen(
        ["podshed", "render", tmp_path, "--runtime=podman"],
        env=environment(runtime.env),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    try:
        wait_until(lambda: process.poll() is not None or runtime.names("ps", "--format={{.Names}}"))
        assert process.poll() is None, finish(process)
        os.killpg(process.pid, number)
        assert finish(process).stdout == b""
    finally:
        process.kill()
    if number == signal.SIGKILL:
        wait_until(lambda: not runtime.leftovers())
    assert runtime.leftovers() == []
