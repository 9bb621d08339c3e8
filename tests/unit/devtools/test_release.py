from unittest.mock import Mock

import pytest

from devtools.release import past_timeouts
from devtools.shell import DevError

TIMEOUT = DevError("* Timeout: request did not complete within requested timeout - context deadline exceeded")


def test_an_install_that_the_api_server_had_no_time_for_goes_on():
    install = Mock(side_effect=[TIMEOUT, TIMEOUT, "deployed"])
    past_timeouts(install)
    assert install.call_count == 3


@pytest.mark.parametrize(("error", "calls"), [(TIMEOUT, 4), (DevError("values don't meet the schema"), 1)])
def test_another_error_ends_it_at_once_and_timeouts_do_in_the_end(error, calls):
    install = Mock(side_effect=error)
    with pytest.raises(DevError) as raised:
        past_timeouts(install)
    assert (raised.value, install.call_count) == (error, calls)
