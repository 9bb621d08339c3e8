"""One replica of the recorder fails or is replaced, without `strict`."""

from concurrent.futures import ThreadPoolExecutor

from tests.cluster.harness import build, name_of, run, wait_until
from tests.cluster.sessions.admission.visitors import recorded, serving_recorders, visiting


def is_routed_to(pod):
    return pod["status"]["podIP"] + ":" in run("iptables-save", "-t", "nat").stdout


def test_once_a_frozen_recorder_has_left_the_service_no_open_connection_leads_to_it(cluster, installation):
    [pod] = cluster.start(build.pod("web"))
    frozen, other = installation.pods("recorder")

    def both_have_served():
        with ThreadPoolExecutor(6) as pool:  # at once, so that the API server opens several connections
            list(pool.map(lambda _: cluster.exec(pod, "true"), range(6)))
        return all(installation.metric(each, "podshed_admissions_total") for each in (frozen, other))

    wait_until(both_have_served)
    assert is_routed_to(frozen)
    before = recorded(cluster, pod)
    with installation.frozen(frozen):
        wait_until(lambda: serving_recorders(installation) == {name_of(other)} and not is_routed_to(frozen))
        for _ in range(8):
            cluster.exec(pod, "true")
    assert recorded(cluster, pod) == before + 8


def test_a_rolling_upgrade_loses_no_record(cluster, installation):
    [pod] = cluster.start(build.pod("web"))
    old = serving_recorders(installation)
    with visiting(cluster, pod) as codes:
        wait_until(lambda: codes)
        installation.upgrade({"podAnnotations": {"example.com/upgraded": cluster.namespace}})
    assert not old & serving_recorders(installation)
    assert set(codes) == {0}
    assert recorded(cluster, pod) == len(codes)
