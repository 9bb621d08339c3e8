import pytest

from podshed.errors import PodshedError
from podshed.render.steps.kustomize_images import parse_images, set_in_resource
from podshed.yamltext.reader import read_documents
from podshed.yamltext.writer import write_documents

POD = "kind: {kind}\nspec:\n  mode: 0755\n  containers:\n  - image: {image}\n  - image: 'b:1'\n  - name: a\n"


def changed(entries, **fields):
    [body] = read_documents(POD.format(**fields), "a pod")
    return write_documents([set_in_resource(parse_images(entries), body)]).decode()


@pytest.mark.parametrize(
    ("entries", "image"),
    [
        (["web:2", "web:3"], '"web:3"'),
        (["web=host:5000/web"], '"host:5000/web:1"'),
        (["web@sha256:ab"], '"web@sha256:ab"'),
        (["web=*:*", "we:2"], "web:1"),
    ],
)
def test_only_the_image_changes(entries, image):
    assert changed(entries, kind="Pod", image="web:1") == POD.format(kind="Pod", image=image)


def test_a_definition_of_a_kind_is_left_alone():
    fields = {"kind": "CustomResourceDefinition", "image": "web:1"}
    assert changed(["web:2"], **fields) == POD.format(**fields)


@pytest.mark.parametrize("entry", ["web", "", ":1", "--help", "web(:1"])
def test_an_entry_that_is_no_image_is_named(entry):
    with pytest.raises(PodshedError, match="must be NAME:TAG") as raised:
        parse_images([entry])
    assert repr(entry) in str(raised.value)
