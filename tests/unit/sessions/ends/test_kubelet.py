"""How often, and at which address, a kubelet is read."""

import asyncio
import random
from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest

from podshed.errors import PodshedError
from podshed.evicter.kubelet_check import SAMPLE_SIZE, sample, summarize
from podshed.kube.nodes import Node
from podshed.plugin.doctor.kubelets import judge_kubelets
from podshed.service.tasks import in_background
from podshed.sessions.ends.kubelet import Kubelets, Scrape, check_node_name
from tests.unit.pods import NOON


def node(name="n1", ready=True, **status):
    conditions = [{"type": "Ready", "status": "True" if ready else "Unknown"}]
    return msgspec.convert({"metadata": {"name": name}, "status": {"conditions": conditions, **status}}, Node)


def test_every_usable_address_is_tried_once_and_numbers_first():
    listed = [
        ("Hostname", "n1"),
        ("ExternalIP", "203.0.113.7"),
        ("InternalIP", "10.0.0.7"),
        ("InternalIP", "fd00::7"),
        ("InternalDNS", "n1"),
        ("ExternalDNS", "not/a/host"),
        ("InternalIP", ""),
    ]
    addresses = [{"type": kind, "address": address} for kind, address in listed]
    urls = node(addresses=addresses, daemonEndpoints={"kubeletEndpoint": {"Port": 1}}).kubelet_urls("/m")
    hosts = ["10.0.0.7", "[fd00::7]", "203.0.113.7", "n1"]
    assert list(map(str, urls)) == [f"https://{host}:1/m" for host in hosts]


def test_only_another_nodes_name_disqualifies_metrics():
    check_node_name(b'kubelet_node_name{node="n1"} 1\n', "n1")
    check_node_name(b"up 1\n", "n1")
    with pytest.raises(PodshedError, match="another node"):
        check_node_name(b'up 1\nkubelet_node_name{node="n10"} 1\n', "n1")


async def test_reads_back_off_while_they_fail_and_resume_their_pace_after_one_success():
    outcomes, woken, now = ["down"] * 7 + ["", "down"], asyncio.Queue(), NOON
    kubelets = Kubelets(SimpleNamespace(config=SimpleNamespace(ca=None)), "", woken.put_nowait, verify=False)
    read_at = []

    async def read(_):
        read_at.append((now - NOON).total_seconds())
        return Scrape(now, error=outcomes.pop(0))

    kubelets.read = read
    async with in_background([kubelets.run()]):
        while outcomes:
            reading = kubelets.latest("n1", "pod", now)
            if reading is None or reading.stale_at <= now:
                await woken.get()
            now += timedelta(seconds=1)
    assert read_at == [0, 2, 6, 14, 30, 62, 122, 182, 184]


def test_a_large_clusters_sample_keeps_the_nodes_that_failed_and_in_time_reaches_all():
    names, chance = [f"n{number}" for number in range(200)], random.Random(1)
    rounds = [sample(names, {"n7", "gone"}, chance) for _ in range(40)]
    assert {len(each) for each in rounds} == {SAMPLE_SIZE}
    assert all("n7" in each for each in rounds)
    assert set().union(*rounds) == set(names)
    assert sample(names[:3], (), chance) == names[:3]


def finding(ready, down=0, tried=None, failing=0, on_pods=()):
    nodes = [node(f"n{number}", number < ready) for number in range(ready + down)]
    errors = {f"n{number}": f"n{number} fails" * (number < failing) for number in range(tried or ready)}
    return judge_kubelets(summarize("n0", nodes, errors), on_pods)


@pytest.mark.parametrize(
    ("found", "result", "words"),
    [
        (finding(1), "ok", "the one node"),
        (finding(3), "ok", "all 3 nodes"),
        (finding(5000, tried=50), "ok", "a sample of 50 of the 5000 nodes"),
        (finding(2, down=1), "warning", "all 2 ready nodes; not ready, and not tried: n2"),
        (finding(2, down=7), "warning", "n6 and 2 more"),
        (finding(3, failing=1, on_pods=["n0 fails"]), "failed", "n0 fails"),
        (finding(20, failing=9), "failed", "n2 fails; and 6 more"),
        (finding(5000, tried=50, on_pods=["n99 fails"]), "failed", "n99 fails"),
        (finding(0, down=1), "unchecked", "tried"),
        (judge_kubelets(None, ()), "unchecked", "tried"),
    ],
)
def test_doctor_says_which_kubelets_were_tried(found, result, words):
    assert found.result == result
    assert words in found.message
