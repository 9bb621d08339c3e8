import pytest

from podshed.errors import PodshedError
from podshed.kube.resources import PODS


@pytest.mark.parametrize("name", ["", "..", "a/exec"])
def test_a_name_cannot_address_anything_but_one_object(name):
    with pytest.raises(PodshedError):
        PODS.path("shop", name)
