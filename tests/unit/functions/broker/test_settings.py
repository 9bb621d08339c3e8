from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.cli.broker_options import LastingBrokerFlags, parse_settings
from podshed.errors import PodshedError
from podshed.functions.broker.config_file import ConfigFile
from podshed.yamltext.decoder import MAX_SETTINGS_BYTES, decode

EXAMPLE = Path(__file__).parents[4] / "examples" / "functions" / "broker.yaml"


def parse_config(text):
    return decode(text, "broker.yaml", ConfigFile)


def test_a_flag_beats_its_variable_which_beats_the_file_and_a_project_beats_all(monkeypatch):
    monkeypatch.setenv("PODSHED_FUNCTION_TIMEOUT", "1m30s")
    monkeypatch.setenv("PODSHED_FUNCTION_MEMORY", "1Gi")
    monkeypatch.setenv("PODSHED_ALLOW_IMAGE", "a,b c")
    settings = parse_settings(LastingBrokerFlags, f"--config={EXAMPLE}", "--memory=2Gi", "--no-allow-network")
    assert (settings.timeout, settings.memory) == (90, "2Gi")
    assert settings.allowed(None).images == ("a", "b", "c")
    assert (settings.allowed("shop").network, settings.allowed("platform").network) == (False, True)
    assert settings.allowed("platform").mount_roots == ("/builds",)


@pytest.mark.parametrize(
    ("flag", "value"),
    [("timeout", "5"), ("timeout", "0s"), ("memory", "512"), ("max-pods", "0")],
)
def test_a_bad_value_names_its_flag_and_variable(flag, value):
    with pytest.raises(PodshedError, match=rf"--{flag} \(PODSHED_\w+\) takes .*{value}"):
        parse_settings(LastingBrokerFlags, f"--{flag}={value}")


def test_a_switch_that_is_neither_on_nor_off_names_its_flag_and_variable(monkeypatch):
    monkeypatch.setenv("PODSHED_ALLOW_ROOT", "perhaps")
    with pytest.raises(PodshedError, match=r"--allow-root.*PODSHED_ALLOW_ROOT.*perhaps"):
        parse_settings()


@pytest.mark.parametrize(("value", "images"), [("", ("*",)), (",", ()), (" ", ())])
def test_a_list_with_no_entries_allows_nothing_unless_its_variable_is_empty(value, images, monkeypatch):
    monkeypatch.setenv("PODSHED_ALLOW_IMAGE", value)
    assert parse_settings().allowed(None).images == images


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(encoding):
    saved = ("\n" + EXAMPLE.read_text() + "---\n").replace("\n", "\r\n").encode(encoding)
    assert parse_config(saved) == parse_config(EXAMPLE.read_bytes())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "is empty"),
        (b"warm: []\n---\nallow: {}", "2 YAML documents"),
        (b"warm: []\nallow: {image: [a]}", "broker.yaml:2: unknown key 'image'.*Did you mean `images`"),
        (b"allow:\n  images:\n", "must be a list, but is nothing"),
        (b"allow: {images: a}", "must be a list"),
        (b"allow: {network: no}", "must be true or false"),
        (b"allow: {images: []}\nallow: {}", "broker.yaml:2: the key 'allow' is given twice"),
        (b"allow: {mountRoots: [relative]}", "mountRoots"),
        (b"secrets: [{name: A B, file: /a, images: [a]}]", "a variable's name"),
        (b"secrets: [{name: A, file: a, images: [a]}]", "an absolute path"),
        (b"entrypoints: {a: []}", "is empty"),
        (b"placement: {tolerations: [{tolerationSeconds: soon}]}", "a whole number"),
        (b"warm: [Not An Image]", "isn't an image reference"),
        (b"allow: [", "broker.yaml:"),
        pytest.param(b"#" * (MAX_SETTINGS_BYTES + 1), "larger than 1 MiB", id="too big"),
    ],
)
def test_a_config_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(PodshedError, match=cause):
        parse_config(text)


@given(
    st.lists(st.sampled_from([*"{}[]:,-&*!? \n1a", "allow", "images", "<<", "!!map", "!!int"])).map("".join)
)
def test_any_text_is_a_config_or_an_error(text):
    with suppress(PodshedError):
        assert isinstance(parse_config(text.encode()), ConfigFile)


@given(
    st.sampled_from(["timeout", "idle", "max-pods", "spares", "cpu", "memory", "warm"]),
    st.text("019.,-msMi ²\n", max_size=6),
)
def test_any_value_of_a_flag_gives_usable_settings_or_an_error(flag, value):
    with suppress(PodshedError):
        settings = parse_settings(LastingBrokerFlags, f"--{flag}={value}")
        assert min(settings.timeout, settings.idle, settings.max_pods) > 0
