import json

import pytest
import yaml

from tests.unit.render.apps import attempt, by_name, config_map, pipeline, refusal, rendered, write

PLAIN_FOLDER = {
    "b.yml": config_map("b") + "---\n" + config_map("c"),
    "a.json": json.dumps(yaml.safe_load(config_map("a"))),
    ".hidden.yaml": config_map("hidden"),
    "local.yaml": config_map("local", **{"config.kubernetes.io/local-config": "true"}),
    "skipped.yaml": "# +argocd:skip-file-rendering\n" + config_map("skipped"),
    "UPPER.YAML": config_map("upper"),
    "below/d.yaml": config_map("below"),
    "settings.yaml": "rules: {line-length: disable}\n",
    "template.yaml": "{{ broken: [\n",
    "README.md": "text",
}


def test_a_folder_of_manifests_is_read_as_argo_cd_reads_it(tmp_path):
    assert list(by_name(rendered(write(tmp_path, PLAIN_FOLDER)))) == ["hidden", "a", "b", "c", "local"]


def test_appended_functions_run_after_it(tmp_path):
    write(tmp_path, {"a.yaml": config_map("a"), "fn": "#!/bin/sh\nsed 's/name: a$/name: b/'\n"})
    assert list(by_name(rendered(tmp_path, "--allow-exec=./fn", "--function={exec: ./fn}"))) == ["b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.yaml", config_map("b") + "broken: [", "b.yaml:"),
        ("b.yaml", "kind: ConfigMap\n", "has no `apiVersion`"),
        ("b.json", '{"name": "a"}', "b.json: entry 1 has no"),
        ("b.jsonnet", "{}", "b.jsonnet is Jsonnet"),
        ("pipeline.yaml", pipeline(), "must be called podshed.yaml"),
        ("podshed.yml", pipeline(), "Rename podshed.yml"),
        (
            "kustomize.yaml",
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
            "must be called kustomization.yaml",
        ),
    ],
)
def test_a_file_that_was_meant_to_count_is_not_passed_over(tmp_path, name, content, message):
    assert message in refusal(write(tmp_path, {"a.yaml": config_map("a"), name: content}))


def test_a_file_that_is_nearly_a_manifest_gets_a_warning(tmp_path):
    done = attempt(
        write(tmp_path, {"a.yaml": config_map("a"), "b.yaml": config_map("b").replace("kind", "Kind")})
    )
    assert list(by_name(done.stdout)) == ["a"]
    assert "left out, as Argo CD leaves it out: b.yaml" in done.stderr
