"""What goes into a function and what comes out is what Docker would pass."""

import json
import os
import random
from functools import partial

from tests.cluster.functions.rig import at_once, fails_with, once, shell
from tests.cluster.harness import BUSYBOX, audit_log, busybox_files, push_image, wait_until


def test_streams_stay_apart_and_exact_up_to_100_mb(start_broker):
    broker = start_broker("--spares=0")
    data = random.Random(1).randbytes(1_000_000) * 100
    script = "cat; echo one >/dev/stderr; printf 'two\\r\\n\\0\\377' >/dev/stderr; exit 3"
    echoed, unread, endless = at_once(
        lambda: broker.docker(*shell(script), stdin=data),
        lambda: broker.docker(*shell("sleep 1000 & echo done"), stdin=data[:20_000_000]),
        lambda: broker.docker(BUSYBOX, "cat", "/dev/zero"),
    )
    assert (echoed.returncode, echoed.stderr) == (3, b"one\ntwo\r\n\0\xff")
    is_same = echoed.stdout == data  # pytest would try to print the difference
    assert is_same
    assert (unread.returncode, unread.stdout, unread.stderr) == (0, b"done\n", b"")
    fails_with(endless, "over the limit of 128 MiB")


def test_an_image_without_a_shell_runs_as_docker_would_combine_it(restricted, start_broker):
    busybox = busybox_files()["bin/busybox"]
    image = push_image(
        f"{restricted.namespace}/bare",
        {"opt/echo": busybox, "opt/env": busybox, "opt/pwd": busybox, "work": None},
        {
            "Entrypoint": ["echo", "entry"],
            "Cmd": ["cmd"],
            "Env": ["PATH=/opt", "KEPT=$(HOME) $$", "REPLACED=old", "SHLVL=7"],
            "WorkingDir": "/work",
        },
    )
    values = {
        "REPLACED": "$$ $(KEPT) ${HOME} `id` 'a' \"b\" \\",
        "LINES": "one\ntwo\n\n",
        "EMPTY": "",
        "odd.name-1": "é \udcff",
    }
    variables = [f"--env={name}={value}" for name, value in values.items()]
    broker = start_broker("--spares=0", "--allow-env=COPIED,UNSET")
    plain, with_args, workdir, moved, env, missing, not_a_program = at_once(
        partial(broker.docker, image),
        partial(broker.docker, image, "--help", "a b", "$$"),
        partial(broker.docker, "--entrypoint", "pwd", image),
        partial(broker.docker, "--entrypoint=/opt/pwd", "-w", "/new/place", image),
        partial(
            broker.docker,
            *(*variables, "-e", "COPIED", "-e", "UNSET", "--entrypoint=", image, "env", "-0"),
            env={"COPIED": "mine", "OTHER": "not asked for"},
        ),
        partial(broker.docker, "--entrypoint", "sh", image),
        partial(broker.docker, "--entrypoint", "/work", image),
    )
    assert (plain.stdout, plain.stderr) == (b"entry cmd\n", b"")
    assert with_args.stdout == b"entry --help a b $$\n"
    assert (workdir.stdout, moved.stdout) == (b"/work\n", b"/new/place\n")
    seen = dict(os.fsdecode(pair).split("=", 1) for pair in env.stdout.split(b"\0")[:-1])
    del seen["HOSTNAME"], seen["HOME"]
    assert seen == {**values, "PATH": "/opt", "KEPT": "$(HOME) $$", "SHLVL": "7", "COPIED": "mine"}
    assert (missing.returncode, not_a_program.returncode) == (127, 126)
    assert b"sh: executable file not found" in missing.stderr


def test_mounts_are_readable_and_writable_ones_come_back_on_success(restricted, start_broker, tmp_path):
    for name in ("in/deep", "out/old", "empty", "failed", "hostile"):
        (tmp_path / name).mkdir(parents=True, mode=0o700)
    for name in ("in/deep/private", "single", "edited", "out/old/gone", "out/kept", "outside"):
        (tmp_path / name).write_text(f"{name}\n")
        (tmp_path / name).chmod(0o600)
    (tmp_path / "in/link").symlink_to(tmp_path / "outside")
    kept = (tmp_path / "out/kept").stat()
    script = """set -e
        id -u; cat /in/deep/private /etc/single; ls /empty; stat -fc %T /scratch; touch /scratch/x
        cat /in/link 2>/dev/null || echo link leads nowhere
        touch /in/new 2>/dev/null || echo read-only
        echo more >>/edited; rm -r /out/old; mkdir /out/new
        echo made >/out/new/file; ln -s new/file /out/link
    """
    mounts = [
        *("--mount", "type=bind,source=in,target=/in,readonly", "-v", f"{tmp_path}/single:/etc/single:ro"),
        *("-v", "./edited:/edited", "-v", "./out:/out", "-v", "./empty:/empty"),
        "--mount=type=tmpfs,source=/meaningless,target=/scratch",
    ]
    docker = partial(start_broker("--spares=0", f"--mount-root={tmp_path}").docker, cwd=tmp_path)
    good, failed, hostile = at_once(
        partial(docker, *shell(script, *mounts)),
        partial(docker, *shell("touch /out/x; exit 1", "-v", "./failed:/out")),
        partial(docker, *shell("echo ok; touch /out/a; ln -s ../outside /out/z", "-v", "./hostile:/out")),
    )
    assert good.stdout == b"65534\nin/deep/private\nsingle\ntmpfs\nlink leads nowhere\nread-only\n", (
        good.stderr
    )
    assert (tmp_path / "edited").read_text() == "edited\nmore\n"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["kept", "link", "new"]
    assert (tmp_path / "out/link").read_text() == "made\n"
    assert (tmp_path / "out/kept").stat().st_ino == kept.st_ino
    assert failed.returncode == 1
    fails_with(hostile, "the symlink z leads out of the mount")
    assert not [*(tmp_path / "failed").iterdir(), *(tmp_path / "hostile").iterdir()]


def test_a_function_has_no_credentials_and_its_data_is_recorded_nowhere(restricted, start_broker):
    restricted.kubectl("create", "service", "clusterip", "neighbour", "--tcp=80")
    broker = start_broker("--spares=0")
    script = """
        cat; echo $TOKEN; echo $TOKEN >&2; env | grep -cE 'KUBERNETES|NEIGHBOUR'
        ls /var/run/secrets 2>/dev/null
        grep -E 'CapEff|NoNewPrivs' /proc/self/status
        touch /tmp/done; until [ -e /tmp/seen ]; do sleep 0.1; done
    """

    def look():
        [pod] = broker.spares(1)
        restricted.exec(pod, "sh", "-c", "until [ -e /tmp/done ]; do sleep 0.1; done", container="function")
        # This fails until the witness that the exec has brought is running.
        logs = wait_until(
            lambda: restricted.kubectl("logs", pod["metadata"]["name"], "--all-containers")
        ).stdout
        restricted.exec(pod, "touch", "/tmp/seen", container="function", check=False)
        return pod, logs

    done, (pod, logs) = at_once(
        lambda: broker.docker(*shell(script, "-e", "TOKEN=s3cret-value"), stdin=b"s3cret-manifest\n"), look
    )
    assert done.stdout == b"s3cret-manifest\ns3cret-value\n0\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n"
    assert logs == ""
    audited = json.dumps(audit_log(restricted.namespace))
    assert "claimed" in audited
    assert "s3cret" not in json.dumps(pod) + audited + broker.log + json.dumps(restricted.events())
    assert pod["spec"]["containers"][0]["resources"]["limits"].keys() >= {"cpu", "memory"}
    assert pod["spec"]["activeDeadlineSeconds"]
    assert pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
    policy = restricted.get("networkpolicy", "podshed-no-network")["spec"]
    assert policy.pop("podSelector")["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy == {"policyTypes": ["Ingress", "Egress"]}


def test_root_and_the_network_are_given_when_allowed_and_no_pod_outlives_the_command(cluster):
    done = once(cluster, *shell("id -u", "--user=root", "--network=host"), flags=["--allow-root"])
    assert (done.returncode, done.stdout, done.stderr) == (0, b"0\n", b"")
    assert cluster.list("pods") == []
    assert cluster.list("networkpolicies") == []
