import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--histories", type=int, default=500, help="how many the evicter's model runs")
    parser.addoption("--fault-seed", type=int, default=1, help="the seed of the fault run")
    parser.addoption("--fault-rounds", type=int, default=1, help="how often it applies each fault")
    parser.addoption("--fault-audit", action="store_true", help="rely on an audit feed instead of strict")


def pytest_configure(config):
    config.addinivalue_line("markers", "exclusive: disturbs the cluster or the release, so it runs alone")
    config.addinivalue_line("markers", "lengthy: its exclusive file takes long, so it starts early")
    config.addinivalue_line("markers", "may_skip(reason): needs a program that ./dev can't install")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    on_cluster = item.nodeid.startswith("tests/cluster/")
    if skipped and on_cluster and os.environ.get("CI") and not item.get_closest_marker("may_skip"):
        report.outcome = "failed"
        report.longrepr = f"In CI a cluster test may not be skipped. {report.longrepr[2]}"
    return report
