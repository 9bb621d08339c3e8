"""The one line on each terminal, and not a byte anywhere else."""

import hashlib
import shlex

import pytest

from tests.cluster.eviction.steps import mark, name, under_rule
from tests.cluster.harness import build, holds_for, run, wait_until
from tests.cluster.witness.steps import MARK_ONLY, start, wait_watched


def notices(terminal):
    return [line for line in terminal.output.splitlines() if line.startswith("podshed:")]


def test_each_terminal_is_told_once_and_the_command_in_the_notice_works(cluster):
    [pod] = cluster.start(build.deployment("web"))
    user = "eve\x9b31m$(reboot)\u202e"
    cluster.allow_exec(user)
    first = cluster.open_terminal(pod, user=user)
    [line] = wait_until(lambda: notices(first))
    second = cluster.open_terminal(pod)
    wait_until(lambda: notices(second))
    holds_for(3, lambda: notices(first) == notices(second) == [line])

    words, _, command = line.partition(" To hold it: ")
    assert (
        words == "podshed: this session is recorded. The pod will be replaced 2s after its last session ends."
    )
    assert line.isascii()
    assert line.isprintable()
    run(*shlex.split(command))
    assert mark(cluster, pod, "hold-by") == "admin"


@pytest.mark.parametrize(
    ("workload", "words"),
    [
        (build.deployment("web", MARK_ONLY), "The pod is marked, and stays."),
        (build.pod("web"), "The pod is marked, and stays."),
        (build.deployment("web", under_rule("dry")), "But for a dry run, the pod would be replaced 2s after"),
    ],
    ids=["only marked", "kept", "dry run"],
)
def test_the_notice_says_what_the_policy_will_do(cluster, workload, words):
    terminal = cluster.open_terminal(cluster.start(workload)[0])
    assert words in wait_until(lambda: notices(terminal))[0]


def test_a_later_terminal_is_not_told_that_the_pod_stays_if_a_rule_might_evict_it(cluster, installation):
    rule = {"name": "guests", "match": {"users": ["guest"]}, "action": "evict"}
    installation.upgrade({"policy": {"action": "mark", "rules": [rule]}})
    cluster.allow_exec("guest")
    [pod] = cluster.start(build.deployment("web"))
    first = cluster.open_terminal(pod)
    assert "The pod is marked, and stays." in wait_until(lambda: notices(first))[0]
    second = cluster.open_terminal(pod, user="guest")
    assert "The pod may be replaced" in wait_until(lambda: notices(second))[0]


def test_pipes_and_files_get_not_a_byte(cluster, tmp_path):
    pod = start(cluster)
    terminal, script = cluster.open_terminal(pod), cluster.open_session(pod)
    wait_until(lambda: notices(terminal))
    # At a terminal, but with its output in a file.
    redirected = cluster.open_terminal(pod)
    redirected.type("exec >/tmp/redirected")
    digest = script.send("head -c 3000000 /dev/urandom | tee /tmp/data | sha256sum").split()[0]
    slow_tar = "head -c 1000000 /tmp/data; sleep 3; tail -c 2000000 /tmp/data"
    streamed = cluster.exec(pod, "sh", "-c", slow_tar, container="main", stdin=b"")
    cluster.kubectl("cp", "--container=main", f"{name(pod)}:/tmp/data", tmp_path / "data")

    copies = streamed.stdout, (tmp_path / "data").read_bytes()
    assert {hashlib.sha256(copy).hexdigest() for copy in copies} == {digest}
    assert streamed.stderr == b""
    assert "podshed" not in script.send("cat /tmp/redirected")
    assert "podshed:" not in script.output
    wait_watched(cluster, pod)
