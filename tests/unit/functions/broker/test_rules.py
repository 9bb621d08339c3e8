import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.cli.broker_options import LastingBrokerFlags, parse_settings
from podshed.errors import PodshedError
from podshed.functions.broker.caches import cache_folder
from podshed.functions.broker.plan import admit
from podshed.functions.broker.requests import CallRequest, MountRequest, Variable
from podshed.functions.broker.rules import choose_user, parse_user
from podshed.oci.references import matches, parse_reference

DIGEST = "sha256:" + "a" * 64
CONFIG = """
allow: {images: [corp.example/*], env: [CI_*], mountRoots: [/builds]}
projects:
  platform: {network: true, root: true}
secrets:
  - {name: TOKEN, file: /token, images: [corp.example/fetch], projects: [platform], alongside: [REF]}
caches:
  - {name: git, claim: disk, images: [corp.example/fetch], projects: [platform, a/b]}
  - {name: common, claim: disk, images: [corp.example/*], shared: true}
"""
TOKEN = Variable("TOKEN", None, bare=True)


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "config").write_text(CONFIG)
    return parse_settings(LastingBrokerFlags, f"--config={tmp_path / 'config'}")


def folder(source, target="/in"):
    return MountRequest("folder", source, target)


def cache(name, target="/cache"):
    return MountRequest("cache", name, target)


@pytest.mark.parametrize(
    ("fields", "project", "reason"),
    [
        ({}, None, None),
        ({"image": "other.example/fn"}, "platform", "in project platform, the image isn't on"),
        ({"network": True}, "shop", "the network"),
        ({"network": True, "user": "root"}, "platform", None),
        ({"workdir": "/\udcff"}, None, "working directory"),
        ({"user": "root"}, None, "as root"),
        ({"user": "00:5"}, None, "as root"),
        ({"user": "daemon"}, None, "--user takes"),
        ({"env": (Variable("CI_JOB", "1", True), Variable("ANY", "1"))}, None, None),
        ({"env": (Variable("AWS_SECRET", "x", True),)}, None, "variable AWS_SECRET"),
        ({"mounts": (folder("/builds/a"), MountRequest("tmpfs", None, "/t"))}, None, None),
        ({"mounts": (folder("/builds-2/a"),)}, None, "outside the broker's roots"),
        ({"mounts": (folder(None),)}, None, "outside the broker's roots"),
        ({"mounts": (folder("/builds", "/.podshed/x"),)}, None, "nothing can be mounted"),
        ({"mounts": (folder("/builds", "in"),)}, None, "absolute"),
        ({"mounts": (folder("/builds"), folder("/builds", "/in/b"))}, None, "overlap"),
        ({"env": (TOKEN, Variable("REF", "main"), Variable("LOG_TO_STDERR", "true"))}, "platform", None),
        ({"env": (TOKEN,)}, "shop", "nor a secret"),
        ({"env": (TOKEN,), "image": "corp.example/other"}, "platform", "nor a secret"),
        ({"env": (TOKEN,), "entrypoint": "env"}, "platform", "can't have an entrypoint"),
        ({"env": (TOKEN,), "args": ("env",)}, "platform", "can't have an entrypoint"),
        ({"env": (TOKEN,), "mounts": (folder("/builds"),)}, "platform", "or mounts"),
        ({"env": (TOKEN, Variable("LD_PRELOAD", "x"))}, "platform", "LD_PRELOAD isn't listed"),
        ({"mounts": (cache("git", "/anywhere"),)}, "platform", None),
        ({"mounts": (cache("git"),)}, "shop", "isn't a cache granted"),
        ({"mounts": (cache("git"),)}, None, "isn't a cache granted"),
        ({"mounts": (cache("git"),), "image": "corp.example/other"}, "platform", "isn't a cache granted"),
        ({"mounts": (cache("disk"),)}, "platform", "isn't a cache granted"),
        ({"env": (TOKEN,), "mounts": (cache("git"),)}, "platform", None),
        ({"env": (TOKEN,), "mounts": (cache("git", "/usr/bin"),)}, "platform", "only at /cache"),
    ],
)
def test_a_lasting_broker_admits_only_what_its_rules_allow(settings, fields, project, reason):
    call = CallRequest(**{"image": "corp.example/fetch:1", **fields})
    if reason:
        with pytest.raises(PodshedError, match=re.escape(reason)):
            admit(call, project, settings)
    else:
        assert admit(call, project, settings).call == call


def test_projects_share_a_cache_only_if_it_says_so_and_never_with_a_call_that_has_a_secret(settings):
    def path(name, project, *env):
        case = admit(CallRequest("corp.example/fetch:1", env=env, mounts=(cache(name),)), project, settings)
        return cache_folder(case.caches[name], case).path

    assert [path("git", "platform"), path("git", "a/b")] == ["git/project-platform", "git/project-a%2Fb"]
    assert path("common", "platform") == path("common", None) == "common/shared"
    assert path("common", "platform", TOKEN).startswith("common/shared+secrets-")


@pytest.mark.parametrize(
    "fields", [{"network": True}, {"env": (Variable("HOME", "/", True),)}, {"mounts": (folder("/etc"),)}]
)
def test_by_default_only_a_commands_own_broker_is_as_open_as_docker(fields):
    call = CallRequest("fn", **fields)
    assert admit(call, None, parse_settings())
    with pytest.raises(PodshedError):
        admit(call, None, parse_settings(LastingBrokerFlags))


@pytest.mark.parametrize(
    ("image", "pattern", "expected"),
    [
        ("alpine", "docker.io/library/alpine", True),
        ("index.docker.io/library/alpine:3", "alpine", True),
        ("team/fn", "docker.io/*", True),
        ("corp.example/a/b:1", "corp.example/*", True),
        ("corp.example.evil.example/a", "corp.example/*", False),
        ("corp.example:5000/a", "corp.example/*", False),
        ("eu.corp.example/a", "*.corp.example/*", True),
        ("evil.example/x.corp.example/a", "*.corp.example/*", False),
        ("corp.example/a:v1.2", "corp.example/a:v1.*", True),
        ("corp.example/a:v2", "corp.example/a:v1.*", False),
        (f"corp.example/a:v1@{DIGEST}", "corp.example/a:v1", False),
        (f"corp.example/a:v1@{DIGEST}", f"corp.example/a@{DIGEST}", True),
        ("corp.example/a:v1", "corp.example/a@*", False),
        ("[::1]:5000/a", "[::1]:5000/*", True),
    ],
)
def test_a_pattern_matches_each_part_of_a_reference_alone(image, pattern, expected):
    assert matches(parse_reference(image), [pattern]) is expected


@pytest.mark.parametrize(
    "text", ["", "UPPER", "a/../b", "a b", "a\n", "a@sha256:12", "u@h.example/a", "a" * 999]
)
def test_what_is_not_a_reference_is_refused(text):
    with pytest.raises(PodshedError, match="isn't an image reference"):
        parse_reference(text)


@given(st.lists(st.sampled_from([*"ab1A./:-_@", "docker.io", "localhost", DIGEST]), max_size=9).map("".join))
def test_a_reference_reads_the_same_once_written_out(text):
    with suppress(PodshedError):
        image = parse_reference(text)
        assert matches(image, [str(image)])
        assert parse_reference(str(image)) == image


@pytest.mark.parametrize(
    ("asked", "image_user", "root_allowed", "ids"),
    [
        ("nobody", "5", False, (65534, 65534)),
        ("1000", "", False, (1000, 0)),
        (None, "7:8", False, (7, 8)),
        (None, "node", False, (65534, 65534)),
        (None, "", False, (65534, 65534)),
        (None, "", True, (0, 0)),
    ],
)
def test_an_image_gets_its_own_user_only_if_that_is_possible_and_allowed(
    asked, image_user, root_allowed, ids
):
    assert choose_user(asked, image_user, root_allowed) == ids


@given(st.lists(st.sampled_from([*"01:- ²٣", "root", "nobody", "2147483648"]), max_size=5).map("".join))
def test_a_user_is_two_ids_that_kubernetes_takes_or_an_error(text):
    with suppress(PodshedError):
        assert all(0 <= number < 2**31 for number in parse_user(text))
