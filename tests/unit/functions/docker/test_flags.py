import shlex
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.functions.docker.flags import parse_run
from podshed.functions.protocol.calls import Call, Mount


def parse(line):
    return parse_run(shlex.split(line))


def test_what_kustomize_sends_is_understood():
    run = parse(
        "--rm -i -a STDIN -a STDOUT -a STDERR --network none --user nobody --security-opt=no-new-privileges "
        "--mount type=bind,source=/src/a,target=/a,readonly --mount type=tmpfs,source=/src,target=/t "
        "-e LOG_TO_STDERR=true -e HOME fn:1"
    )
    mounts = (Mount("/src/a", "/a"), Mount(None, "/t", writable=True))
    assert run == (Call("fn:1", env=(("LOG_TO_STDERR", "true"), ("HOME", None)), mounts=mounts), True)


def test_what_kpt_sends_is_understood():
    run = parse("--rm -i --network host --user 1:2 --security-opt=no-new-privileges --pull always fn:1")
    assert run == (Call("fn:1", network=True, user="1:2", pull="always"), True)
    assert parse("--rm fn:1 --help") == (Call("fn:1", args=("--help",), network=None, user=None), False)


@pytest.mark.parametrize("spelling", ["-e A=b", "-eA=b", "-e=A=b", "--env A=b", "--env=A=b", "-ie A=b"])
def test_a_flag_may_be_spelled_in_any_of_dockers_ways(spelling):
    assert parse(f"{spelling} fn").call.env == (("A", "b"),)


@pytest.mark.parametrize(
    ("flag", "mount"),
    [
        ("-v /a:/b", Mount("/a", "/b", True)),
        ("-v ./a:/b:ro", Mount("./a", "/b", False)),
        ("-v /b", Mount(None, "/b", True)),
        ("--mount type=bind,src=a,dst=/b,readonly=false", Mount("a", "/b", True)),
        ("""--mount 'type=bind,"source=/a,b",destination=/b,ro'""", Mount("/a,b", "/b", False)),
    ],
)
def test_mounts_are_read_in_each_form(flag, mount):
    assert parse(f"{flag} fn").call.mounts == (mount,)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("--privileged fn", "--privileged"),
        ("--cap-add=ALL fn", "--cap-add"),
        ("-it fn", "flag -t"),
        ("--rm=false fn", "--rm=false"),
        ("-a STDOUT fn", "--attach"),
        ("--network container:x fn", "container:x"),
        ("--security-opt seccomp=unconfined fn", "seccomp=unconfined"),
        ("--pull newer fn", "newer"),
        ("--mount type=bind,source=/a,target=/b,bind-propagation=shared fn", "bind-propagation"),
        ("--mount type=bind,target=/b fn", "needs a source"),
        ("-v /a:/b:z fn", "'z'"),
        ("-w relative fn", "absolute"),
        ("-e", "needs a value"),
        ("--rm", "needs an image"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(line, named):
    with pytest.raises(PodshedError) as refusal:
        parse(line)
    assert named in str(refusal.value)
    assert refusal.value.exit_code == 125


@given(st.text(), st.lists(st.text()), st.booleans())
def test_values_and_arguments_pass_unchanged(value, arguments, joined):
    flag = [f"--env=K={value}"] if joined else ["-e", f"K={value}"]
    call = parse_run([*flag, "fn", *arguments]).call
    assert (call.env, call.args) == ((("K", value),), tuple(arguments))


@given(st.lists(st.sampled_from(["-v", "--mount", "-i", "-e", "--"]) | st.text('-=,:"/iv\ntype'), max_size=5))
def test_any_command_line_is_read_or_refused(words):
    with suppress(PodshedError):
        call = parse_run(words).call
        assert [call.image, *call.args] == words[-1 - len(call.args) :]
