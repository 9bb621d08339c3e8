import json

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.functions.broker.config_file import Cache, load_config_file
from podshed.render.chart_logins import ChartLogin
from podshed.render.pipeline import Function, Helm, Kpt, Kustomize, Mount, Pipeline, Selector, Step
from podshed.render.policy import load_policy
from podshed.yamltext.decoder import decode
from tests.unit.render.apps import HEADER, PROJECT, rendered

RECORDED = PROJECT / "tests/fixtures/v0.1/pipeline"
FOURTH = PROJECT / "tests/fixtures/v0.4/pipeline"
PUBLISHED = PROJECT / "docs/pipeline.schema.json"


def read(text):
    return decode(text, "podshed.yaml", Pipeline)


def fits_the_schema(text):
    return jsonschema.Draft202012Validator(json.loads(PUBLISHED.read_text())).is_valid(yaml.safe_load(text))


def test_the_pipeline_file_of_0_1_still_reads_the_same():
    text = (RECORDED / "podshed.yaml").read_text()
    pipeline = read(text)
    local = Helm(
        "./chart",
        release="web",
        namespace="shop",
        values=["values.yaml"],
        values_inline={"mode": "0755"},
        include_crds=False,
        skip_tests=True,
    )
    set_team = Function(
        "registry.example/set-team:1",
        config_map={"team": "a", "enabled": "on"},
        env=["LEVEL=debug", "GIT_TOKEN"],
        mounts=[Mount(src="data", dst="/data"), Mount(type="tmpfs", dst="/scratch")],
        network=True,
    )
    assert pipeline.allow_empty
    assert pipeline.steps == [
        Step(helm=local),
        Step(helm=Helm("cache", repo="https://charts.example", version="1.10")),
        Step(function=set_team),
        Step(function=Function("registry.example/check:1", env={"LEVEL": "1"})),
        Step(function=Function(exec="decrypt", config="decrypt.yaml")),
        Step(kustomize=Kustomize("overlay")),
        Step(resources=["extra.yaml"]),
    ]
    assert set_team.variables == (("LEVEL", "debug"), ("GIT_TOKEN", None))
    assert fits_the_schema(text)


def test_the_policy_of_0_1_still_reads_the_same():
    other, platform = (load_policy(RECORDED / "render.yaml", name) for name in ("other", "platform"))
    assert (other.remote, other.programs) == (False, {"decrypt": ["/usr/local/bin/decrypt", "--quiet"]})
    assert (platform.remote, list(platform.programs)) == (True, ["decrypt", "sign"])
    assert [step.function.image for step in platform.append] == [
        "registry.example/set-team:1",
        "registry.example/check:1",
    ]
    assert other.append == platform.append[1:]


def test_the_fourth_pipeline_file_still_reads_the_same():
    text = (FOURTH / "podshed.yaml").read_text()
    fetch = Function(
        "registry.example/fetch:1",
        mounts=[Mount("/cache", "git-cache", "volume")],
        selectors=[Selector("apps/v1", "Deployment", "web", "shop"), Selector(labels={"tier": "web"})],
        exclude=[Selector(annotations={"example.com/skip": "true"})],
    )
    web = Helm("shop/web", version="1.2.3", values=["values-${ARGOCD_ENV_STAGE:-dev}.yaml"])
    assert read(text).expand_variables
    assert read(text).steps == [Step(helm=web), Step(kpt=Kpt("package")), Step(function=fetch)]
    assert fits_the_schema(text)


def test_the_fourth_rules_still_read_the_same():
    other, platform = (load_policy(FOURTH / "render.yaml", name) for name in ("other", "platform"))
    assert [(each.enable_helm, each.share_charts) for each in (other, platform)] == [
        (True,) * 2,
        (False,) * 2,
    ]
    assert other.program("paint", ["red"]) == ["/usr/local/bin/paint", "red"]
    shop = ChartLogin("https://charts.example/shop", "robot", "/logins/shop", name="shop")
    own = ChartLogin(
        "oci://registry.example/charts",
        "platform",
        "/logins/platform",
        token_url="https://auth.example/token",
    )
    assert (other.logins, platform.logins) == ((shop,), (own, shop))
    assert load_config_file(FOURTH / "broker.yaml").caches == (
        Cache("git-cache", "git", ("registry.example/fetch:*",), ("platform",)),
        Cache("charts", "charts", ("*",), shared=True, dst="/var/cache/charts"),
    )


def test_the_published_schema_is_the_one_that_the_command_prints(tmp_path):
    jsonschema.Draft202012Validator.check_schema(json.loads(PUBLISHED.read_text()))
    assert json.loads(rendered(tmp_path, "--schema")) == json.loads(PUBLISHED.read_text())


def test_a_bom_crlf_and_tabs_in_comments_change_nothing():
    text = (RECORDED / "podshed.yaml").read_text()
    saved = "\ufeff" + text.replace("steps:\n", "steps:\t# in\torder\n\t# first\n").replace("\n", "\r\n")
    assert read(saved.encode()) == read(text)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("- kustomise: {}", ":4: unknown key 'kustomise' in an entry of `steps`. Did you mean `kustomize`?"),
        (
            "- helm:\n    chart: c\n    value: [a]",
            ":6: unknown key 'value' in `helm`. Did you mean `values`?",
        ),
        ("- function: {image: a, configmap: {}}", "Did you mean `configMap`?"),
        ("- shell: make", "The keys here are helm, kustomize, kpt, function, resources."),
        (
            "- resources: []\n- helm: {chart: c}\n  kustomize: {}",
            ":5: this step has both `helm` and `kustomize`",
        ),
        ("- {}", "a step needs one of"),
        ("- helm: {release: a}", ":4: `helm` needs the key `chart`"),
        ("- helm: {chart: c, values: v.yaml}", "`values` must be a list, but is 'v.yaml'"),
        ("- helm: {chart: c, postRenderer: ./x}", "unknown key 'postRenderer'"),
        ("- kustomize:", "`kustomize` must be a map, but is nothing"),
        ("- function: {image: a, exec: b}", "needs either `image` or `exec`"),
        ("- function: {image: a, config: c, configMap: {}}", "not both"),
        ("- function: {image: a, configMap: {a: [b]}}", "`a` must be text, but is a list"),
        ("- function: {image: a, configMap: {a: }}", "`a` must be text, but is nothing"),
        ("- function: {image: a, network: 'false'}", "`network` must be true or false"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_fails_the_schema_too(steps, message):
    text = f"{HEADER}steps:\n{steps}\n"
    with pytest.raises(PodshedError) as caught:
        read(text)
    assert message in str(caught.value)
    assert not fits_the_schema(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "podshed.yaml is empty"),
        ("steps: []", "needs the key `apiVersion`"),
        ("apiVersion: v2\nkind: Pipeline\nsteps: []", "must be podshed.dev/v1alpha1, but is 'v2'"),
        (f"{HEADER}steps: []\nsteps: []", ":4: the key 'steps' is given twice"),
        (f"{HEADER}steps: []\n---\nsteps: []", "holds 2 YAML documents"),
        (f"{HEADER}steps: []\nallowEmpty: no", "must be true or false, but is 'no'"),
        (f"{HEADER}steps: [resources: [!!binary YQ==]]", "has the tag"),
        (f"{HEADER}steps: [helm: {{chart: c, version: 1}}]", "`version` is for a remote chart"),
        (f"{HEADER}steps: [helm: {{chart: 'file:///c'}}]", "must start with https://"),
        (f"{HEADER}steps: [helm: {{chart: ../c, repo: 'https://r'}}]", "must be a chart's name"),
        (f"{HEADER}steps: [function: {{exec: a, env: [LD_PRELOAD=x]}}]", "not for `exec`"),
        (f"{HEADER}steps: [function: {{image: a, env: ['A = b']}}]", "not a variable's name"),
        pytest.param("#" * (2**20 + 1), "larger than 1 MiB", id="large"),
    ],
)
def test_nothing_is_misread_in_silence(text, message):
    with pytest.raises(PodshedError) as caught:
        read(text)
    assert message in str(caught.value)


words = st.sampled_from(
    ["helm", "function", "kustomize", "resources", "chart", "image", "env", "mounts", "dst", "/a"]
)
shapes = st.recursive(
    words | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
)


@given(st.lists(shapes, max_size=2))
def test_any_steps_are_refused_with_a_line_or_fit_the_schema(steps):
    text = HEADER + yaml.safe_dump({"steps": steps})
    try:
        read(text)
    except PodshedError as error:
        assert str(error).split(":")[1].isdigit()  # noqa: PT017
    else:
        assert fits_the_schema(text)
