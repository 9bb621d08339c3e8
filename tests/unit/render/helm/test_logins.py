import json

import pytest
import yaml

from podshed.errors import PodshedError
from podshed.render.chart_logins import ChartLogin, password_of
from podshed.render.helm.index import addresses_in
from podshed.render.policy import load_policy


def login(url, username="robot", **more):
    return {"url": url, "username": username, "passwordFile": "/var/run/podshed-logins/a", **more}


def policy_of(tmp_path, rules, project=None):
    (tmp_path / "render.yaml").write_text(yaml.safe_dump(rules))
    return load_policy(tmp_path / "render.yaml", project)


@pytest.mark.parametrize(
    ("url", "is_covered"),
    [
        ("https://charts.example/team", True),
        ("https://CHARTS.example:443/team/stable/", True),
        ("http://charts.example/team", False),
        ("oci://charts.example/team", False),
        ("https://charts.example:8443/team", False),
        ("https://a.charts.example/team", False),
        ("https://charts.example@other.example/team", False),
        ("https://other.example\\@charts.example/team", False),
        ("https://charts.example/teams", False),
        ("https://charts.example/team/../other", False),
        ("https://charts.example/team/%2e%2e/other", False),
        ("https://charts.example:port/team", False),
    ],
)
def test_a_login_is_for_its_scheme_host_port_and_path(tmp_path, url, is_covered):
    policy = policy_of(tmp_path, {"logins": [login("https://charts.example/team/")]})
    assert (policy.login_for(url) is not None) is is_covered


def test_the_longest_path_wins_and_then_the_projects_own_login(tmp_path):
    rules = {
        "logins": [login("oci://r.example", "all"), login("oci://r.example/a", "a")],
        "projects": {"shop": {"logins": [login("oci://r.example/", "shop")]}},
    }

    def users(project):
        policy = policy_of(tmp_path, rules, project)
        return [policy.login_for(f"oci://r.example/{path}/db").username for path in "ab"]

    assert (users("shop"), users("other")) == (["a", "shop"], ["a", "all"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (login("charts.example"), "must start with https://"),
        (login("https://robot:made-up@charts.example"), "hold no password"),
        (login("oci://r.example", passwordFile="key"), "must be an absolute path"),
        (login("oci://r.example", tokenUrl="http://t.example"), "must be an https:// address"),
        (login("oci://r.example", password="made-up"), "Did you mean `passwordFile`"),
    ],
)
def test_a_wrong_login_is_refused_without_being_quoted(tmp_path, entry, message):
    with pytest.raises(PodshedError, match=message) as raised:
        policy_of(tmp_path, {"logins": [entry]})
    assert "made-up" not in str(raised.value)


@pytest.mark.parametrize("saved", [b"made up", b"made up\n", b"\xef\xbb\xbfmade up\r\n\r\n"])
def test_a_password_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    assert password_of(ChartLogin("oci://r.example", "robot", str(tmp_path / "key"))) == "made up"


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_an_index_gives_each_versions_first_address(dump):
    entry = {"dependencies": [{"version": "9.0.0"}], "urls": ["a.tgz", "mirror.tgz"], "version": "1.0.0"}
    entries = {"db": [entry, {"version": "2.0.0", "urls": []}], "web": [{"version": "3.0.0", "urls": ["c"]}]}
    assert addresses_in(dump({"entries": entries}).encode(), "db", "index.yaml") == {"1.0.0": "a.tgz"}
