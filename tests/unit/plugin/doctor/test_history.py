import pytest

from podshed.plugin.doctor.history import GUARD, check_history
from podshed.plugin.doctor.installation import Installation


@pytest.mark.parametrize(
    ("keep_for", "actions", "result"),
    [("", ["Deny"], "off"), ("30d", ["Warn"], "failed"), ("30d", ["Deny"], "ok")],
)
async def test_the_history_is_ok_only_if_it_is_on_and_guarded(client, keep_for, actions, result):
    container = {"env": [{"name": "PODSHED_HISTORY_KEEP_FOR", "value": keep_for}]}
    client.put("deployments", "podshed-evicter", spec={"template": {"spec": {"containers": [container]}}})
    client.put("validatingadmissionpolicies", GUARD)
    client.put(
        "validatingadmissionpolicybindings", GUARD, spec={"policyName": GUARD, "validationActions": actions}
    )
    assert (await check_history(Installation(client, "podshed"))).result == result
