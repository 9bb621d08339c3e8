"""The stand-in and the command line, with no cluster."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.functions.broker.relay import parse_report
from podshed.functions.broker.requests import CallRequest, MountRequest, read_request, read_upload
from podshed.functions.broker.sockets import listening
from podshed.functions.docker.shim import write_shim
from podshed.functions.protocol import client, wire
from podshed.functions.protocol.calls import Call, Caller, Mount
from tests.unit.damage import damaged


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, input="", **options)


def podshed(*arguments, **options):
    return run(sys.executable, "-m", "podshed", "fn", *arguments, **options)


@contextmanager
def scripted_broker(folder, answer):
    """Yields its socket and the requests that it heard."""
    heard = []

    def serve():
        with listener.accept()[0] as caller, caller.makefile("rb") as lines:
            heard.append(lines.readline())
            caller.sendall(b'{"ready": true}\n')
            lines.readline()
            caller.sendall(answer)

    with listening(folder / "socket") as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield str(folder / "socket"), heard


def test_it_answers_kpts_version_check_and_imports_nothing_from_the_folder_being_rendered(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('imported')")
    docker = write_shim(tmp_path / "it's a bin")
    env = {**os.environ, "PYTHONPATH": "."}
    assert (
        run(docker, "version", "--format", "{{.Client.Version}}", cwd=tmp_path, env=env).stdout == "20.10.0\n"
    )


def test_it_imports_only_the_standard_library():
    program = (
        "import sys; before = set(sys.modules); import podshed.functions.standin; "
        "import podshed.functions.protocol.mounts; "
        "print({m.split('.')[0] for m in sys.modules.keys() - before} - sys.stdlib_module_names)"
    )
    assert run(sys.executable, "-c", program).stdout == "{'podshed'}\n"


@pytest.mark.parametrize(
    ("arguments", "broker", "cause"),
    [
        (["image", "ls"], "", "not `docker image`"),
        (["run", "--\x1b[2J", "fn"], "", "the flag --\\x1b[2J"),
        (["run", "fn"], "", "PODSHED_BROKER isn't set"),
        (["run", "fn"], "absent", "can't reach the broker at absent"),
        (["run", "-v", "./absent:/a", "fn"], "absent", "can't mount ./absent"),
    ],
)
def test_its_own_failures_exit_125_with_the_cause(tmp_path, arguments, broker, cause):
    done = run(write_shim(tmp_path), *arguments, env={"PODSHED_BROKER": broker}, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert cause in done.stderr


@pytest.mark.parametrize("length", [0, 10, 29, 32, 33, 34])
def test_output_is_released_only_once_all_of_it_has_arrived(short_path, length):
    whole = b'{"code": 0, "sizes": [3, 2]}\nabcde'
    with scripted_broker(short_path, whole[:length]) as (path, _):
        done = run(write_shim(short_path, Caller(path)), "run", "fn")
    assert (done.returncode, done.stdout) == ((0, "abc") if length == len(whole) else (125, ""))


def test_the_broker_hears_where_a_mount_really_is_and_on_whose_terms(short_path):
    (short_path / "link").symlink_to("/etc")
    with scripted_broker(short_path, b"") as (path, heard):
        shim = write_shim(short_path, Caller(path, "shop", time.time() + 100))
        run(shim, "run", "-v", "./link/passwd:/in/../x/", "fn", cwd=short_path)
    request = read_request(heard[0])
    [mount] = request.calls[0].mounts
    assert (mount.source, mount.target, request.project) == (os.path.realpath("/etc/passwd"), "/x", "shop")
    assert 0 < request.timeout < 100


def test_a_caller_can_narrow_mounts_to_one_folder(tmp_path):
    (tmp_path / "link").symlink_to("..")
    call = Call("fn", mounts=(Mount(str(tmp_path / "link"), "/in"),))
    with pytest.raises(PodshedError, match="leads out of"):
        client.run(Caller("unused", mount_root=str(tmp_path)), call, b"")


def test_a_silent_broker_cannot_hold_a_call_past_its_deadline(short_path, monkeypatch):
    monkeypatch.setattr(client, "_GRACE_SECONDS", 0.01)
    with listening(short_path / "socket"), pytest.raises(PodshedError, match="timed out"):
        client.run(Caller(str(short_path / "socket"), deadline=time.time()), Call("fn"), b"")


def test_the_shim_replaces_itself_but_never_a_real_docker(tmp_path):
    assert [podshed("shim", tmp_path).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "docker").write_text("real")
    assert "isn't podshed's stand-in" in podshed("shim", tmp_path).stderr
    assert (tmp_path / "docker").read_text() == "real"


def test_run_needs_no_cluster_until_a_function_is_called_and_passes_exit_codes_on():
    done = podshed("run", "--", "sh", "-c", "echo before; docker run fn; echo $?; docker run fn; exit 7")
    assert (done.returncode, done.stdout) == (7, "before\n125\n")
    assert done.stderr.count("Set KUBECONFIG") == 2
    assert podshed("run", "--", "no-such-program").returncode == 127


def test_run_refuses_a_flag_that_a_lasting_broker_would_not_see():
    done = podshed("run", "--allow-image=a", "--", "true", env={**os.environ, "PODSHED_BROKER": "elsewhere"})
    assert "--allow-image would have no effect" in done.stderr


def test_a_dead_brokers_socket_is_replaced_but_not_a_living_ones_or_a_file(short_path):
    path = short_path / "socket"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with listening(path):
        assert path.stat().st_mode & 0o777 == 0o660
        with pytest.raises(PodshedError, match="already does"), listening(path):
            pass
        assert path.exists()
    path.write_text("notes")
    with pytest.raises(PodshedError, match="isn't a socket"), listening(path):
        pass


@given(st.binary().filter(lambda data: b"\0" not in data))
def test_any_bytes_of_a_variable_reach_the_broker(data):
    value = data.decode(errors="surrogateescape")
    call = {"image": "fn", "env": [{"name": "K", "value": wire.spell(value)}]}
    request = read_request(wire.encode({"version": wire.VERSION, "verb": "run", "calls": [call]}))
    assert request.calls[0].env[0].value == value


@pytest.mark.parametrize(
    "message",
    [
        {"version": 0},
        {"version": 1, "verb": "run", "calls": []},
        {"version": 1, "verb": "run", "calls": [{"image": "fn", "args": ["a\0"]}]},
        {"version": 1, "verb": "run", "calls": [{"image": "fn", "env": [{"name": "a=b", "value": ""}]}]},
    ],
)
def test_a_malformed_request_is_refused(message):
    with pytest.raises(PodshedError):
        read_request(json.dumps(message).encode())


@given(st.lists(st.sampled_from([b"0", b"1", b"300", b"-1", b"x"]), max_size=6), st.integers(0, 1))
def test_a_pods_report_is_whole_or_refused(words, writable):
    with suppress(PodshedError):
        report = parse_report(b" ".join(words), writable)
        assert 0 <= report.code <= 255
        assert min(report.sizes) >= 0
        assert len(report.sizes) == (2 + writable if report.code == 0 else 2)


_MOUNT = {"kind": "folder", "source": "/a/b", "target": "/data"}
_CALL = {
    "image": "fn",
    "env": [{"name": "K", "value": "v"}],
    "mounts": [_MOUNT],
    "args": ["a"],
    "workdir": "/",
}


@given(damaged({"version": wire.VERSION, "verb": "run", "calls": [_CALL], "timeout": 5}))
def test_a_damaged_request_is_refused_or_holds_only_what_a_command_line_can(message):
    with suppress(PodshedError):
        for call in read_request(json.dumps(message).encode()).calls:
            texts = [call.image, *call.args, *(variable.name for variable in call.env)]
            assert "\0" not in "".join(texts)
            assert not [
                mount for mount in call.mounts if "/../" in mount.target[1:] and mount.target[0] == "/"
            ]


@given(damaged({"sizes": [10, 20]}))
def test_a_damaged_upload_is_refused_or_has_a_size_for_stdin_and_each_mount(message):
    call = CallRequest("fn", mounts=(MountRequest(**_MOUNT),))
    with suppress(PodshedError):
        assert [size >= 0 for size in read_upload(json.dumps(message).encode(), call).sizes] == [True, True]
