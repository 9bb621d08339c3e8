from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podshed.errors import PodshedError
from podshed.plugin.images import image_test
from tests.unit.plugin.pods import pod

DIGEST, OTHER = "sha256:" + "a" * 64, "sha256:" + "b" * 64


def running(image, image_id=""):
    statuses = [{"name": "main", "imageID": image_id}]
    return pod(
        spec={"containers": [{"name": "main", "image": image}]}, status={"containerStatuses": statuses}
    )


@pytest.mark.parametrize(
    ("wanted", "target", "found"),
    [
        ("nginx:1.27", running("docker.io/library/nginx:1.27"), True),
        ("docker.io/library/nginx:latest", running("nginx"), True),
        ("nginx:1.27", running(f"nginx:1.27@{DIGEST}"), True),
        ("nginx:1.*", running("nginx:1.27"), True),
        ("nginx:*", running(f"nginx@{DIGEST}"), True),
        ("nginx:latest", running(f"nginx@{DIGEST}"), False),
        ("nginx:1.2", running("nginx:1.27"), False),
        ("nginx:1.27", running("registry.example/nginx:1.27"), False),
        ("registry.example:5000/app:1", running("registry.example:5000/app:1"), True),
        ("nginx:*", running("Not An Image"), False),
        (DIGEST, running(f"nginx@{DIGEST}"), True),
        (DIGEST, running("nginx:1", f"docker-pullable://nginx@{DIGEST}"), True),
        (DIGEST, running("nginx:1", f"docker://{DIGEST}"), True),
        (f"nginx@{DIGEST}", running("mirror.example/web:1", f"mirror.example/web@{DIGEST}"), True),
        (f"nginx:1@{DIGEST}", running("nginx:1", f"nginx@{OTHER}"), False),
    ],
)
def test_a_pod_is_found_by_tag_or_digest(wanted, target, found):
    assert image_test(wanted)(target) is found


@pytest.mark.parametrize(
    ("wanted", "advice"),
    [
        ("nginx", "nginx:*"),
        ("registry.example:5000/app", "needs a tag"),
        ("*", "needs a tag"),
        ("sha256:abc", "whole digest"),
        ("nginx@latest", "whole digest"),
        ("two words:1", "is not an image"),
    ],
)
def test_an_unclear_image_is_refused(wanted, advice):
    with pytest.raises(PodshedError) as refusal:
        image_test(wanted)
    assert advice in str(refusal.value)


@given(st.text("ab./:@*[-1", max_size=12))
def test_text_without_a_wildcard_is_refused_or_finds_its_own_image_alone(text):
    with suppress(PodshedError):
        test = image_test(text)
        assert "*" in text or (test(running(text)) and not test(running("other:9")))
