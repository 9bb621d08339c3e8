import base64
import json
import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.kube import config as config_module
from podshed.kube.config import load_config
from podshed.kube.kubeconfig import MAX_BYTES

LOGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "login"}


@pytest.fixture(autouse=True)
def _no_real_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def document(cluster=None, user=None, name="a", **context):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example", **(cluster or {})}}],
        "users": [{"name": name, "user": user or {"token": "s3cret"}}],
    }


def save(file, content):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else yaml.safe_dump(content).encode())
    return file


def test_the_first_file_wins_and_paths_are_relative_to_the_file_that_names_them(tmp_path, monkeypatch):
    first = {"contexts": [{"name": "a", "context": {"cluster": "a", "user": "b", "namespace": "shop"}}]}
    first |= {"current-context": "", "clusters": None}
    save(tmp_path / "one/config", first)
    save(tmp_path / "two/config", document({"certificate-authority": "ca.crt"}, namespace="hidden"))
    save(tmp_path / "two/ca.crt", b"authority")
    save(tmp_path / "three/config", document(user={"tokenFile": "token"}, name="b"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(["", "one/config", "absent", "two/config", "three/config"])
    )
    config = load_config()
    assert (config.server, config.namespace, config.ca) == ("https://a.example", "shop", b"authority")
    assert config.token_file == tmp_path / "three/token"
    assert load_config(context="b").server == "https://b.example"
    assert load_config("two/config").namespace == "hidden"


def test_the_home_folder_comes_before_the_pods_account(tmp_path, monkeypatch):
    with pytest.raises(PodshedError, match="found no cluster"):
        load_config()
    for name in ("token", "namespace", "ca.crt"):
        save(tmp_path / "account" / name, b"own")
    monkeypatch.setattr(config_module, "ACCOUNT_FOLDER", tmp_path / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    assert (load_config().server, load_config().namespace) == ("https://[fd00::1]:443", "own")
    with pytest.raises(PodshedError, match="found no cluster"):
        load_config(context="prod")
    save(tmp_path / ".kube/config", document())
    assert load_config().server == "https://a.example"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: f"---\n{text}---\n".encode(),
        lambda text: json.dumps(yaml.safe_load(text), indent="\t").encode(),
    ],
)
def test_a_file_saved_another_way_reads_the_same(tmp_path, resave):
    plain = save(
        tmp_path / "plain", document({"certificate-authority-data": base64.encodebytes(b"x" * 99).decode()})
    )
    assert load_config(save(tmp_path / "other", resave(plain.read_text()))) == load_config(plain)


def test_nulls_are_missing_keys_and_dates_are_text(tmp_path):
    text = yaml.safe_dump(document(user={"exec": {**LOGIN, "args": None, "env": None}}, namespace="DAY"))
    config = load_config(save(tmp_path / "config", text.replace("DAY", "2030-01-02").encode()))
    assert (config.namespace, config.plugin.command, config.plugin.args) == ("2030-01-02", "login", ())


def test_a_plugins_path_is_relative_to_the_file_and_a_given_token_comes_first(tmp_path):
    login = {"exec": {**LOGIN, "command": "./bin/login"}}
    assert load_config(save(tmp_path / "a", document(user=login))).plugin.command == f"{tmp_path}/bin/login"
    assert load_config(save(tmp_path / "b", document(user={**login, "token": "t"}))).plugin is None


def test_no_credential_goes_over_plain_http_or_into_a_repr(tmp_path):
    assert load_config(save(tmp_path / "a", document({"server": "http://a.example"}))).token is None
    assert "s3cret" not in repr(
        load_config(save(tmp_path / "b", document({"proxy-url": "http://u:s3cret@p"})))
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no current context"),
        (b"users:\n- token: 's3cret\n", "config:3: while scanning a quoted scalar"),
        (b"a: \xff", "not UTF-8"),
        (b"a: !!int s3cret", "no current context"),
        (b"just text", "is not a kubeconfig"),
        (b"kind: Pod", "is not a kubeconfig"),
        pytest.param(b"[" * 500 + b"]" * 500, "nested more than", id="deep"),
        pytest.param(b"#" * (MAX_BYTES + 1), "larger than 16 MiB", id="large"),
        ({"clusters": {"name": "a"}}, "not a list"),
        ({"current-context": "prod"}, "no context 'prod'"),
        ({**document(), "users": []}, "no user 'a'"),
        (document({"server": ""}), "needs a server"),
        (document({"server": "https://a:port"}), "needs a server"),
        (document({"insecure-skip-tls-verify": "false"}), "insecure-skip-tls-verify"),
        (document({"insecure-skip-tls-verify": True, "certificate-authority-data": "eA=="}), "Remove one"),
        (document({"certificate-authority": "absent.crt"}), "absent.crt: No such file"),
        (document({"proxy-url": "socks5://u:s3cret@p"}), "SOCKS"),
        (document(user={"client-key-data": "s3cret!"}), "not base64"),
        (document(user={"client-key": "s3cret\nline"}), "Did you mean client-key-data?"),
        (document(user={"client-certificate-data": "eA=="}), "no client-key"),
        (document(user={"token": ["s3cret"]}), "$.token"),
        (document(user={"exec": "login"}), "$.exec"),
        (
            document(user={"exec": {**LOGIN, "apiVersion": "client.authentication.k8s.io/v1alpha1"}}),
            "v1alpha1",
        ),
        (document(user={"username": "u", "password": "s3cret"}), "by password"),
        (document(user={"auth-provider": {"name": "gcp"}}), "auth-provider"),
    ],
)
def test_a_malformed_file_names_the_cause_and_no_secret(tmp_path, content, cause):
    with pytest.raises(PodshedError) as refusal:
        load_config(save(tmp_path / "config", content))
    assert cause in str(refusal.value)
    assert str(tmp_path) in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_any_value_in_any_place_is_read_or_clearly_refused(tmp_path):
    keys = st.sampled_from(
        ["server", "token", "tokenFile", "exec", "client-key", "auth-provider", "extensions"]
    )
    scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=8)
    values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=4)

    @given(st.dictionaries(keys, values, max_size=2), st.dictionaries(keys, values, max_size=2))
    def check(cluster, user):
        with suppress(PodshedError):
            assert load_config(save(tmp_path / "config", document(cluster, user))).server.startswith("http")

    check()
