import msgspec
import pytest
from structlog.testing import capture_logs

from podshed.history.store import RecordStore
from podshed.history.webhook import HistoryWebhook
from podshed.service.admission import AdmissionRequest, UserInfo, Verdict
from tests.unit.fake_client import CUT, refusal
from tests.unit.history.records import version
from tests.unit.pods import marks, session

ENTERED = version(1, marks(session()))
USER = UserInfo("role/admin", extra={"sessionName": ("oncall",), "accessKeyId": ("hunter2",)})


@pytest.fixture
def admit(client, clock):
    def admit(old, new=None):
        pods = {"old_object": old, "object": new}
        raw = {key: msgspec.Raw(msgspec.json.encode(each)) for key, each in pods.items()}
        request = AdmissionRequest("1", operation="UPDATE" if new else "DELETE", user_info=USER, **raw)
        return HistoryWebhook(client, RecordStore(client), None, clock).admit(request)

    return admit


async def test_the_person_behind_a_shared_role_is_named_and_their_credentials_are_not_kept(admit, client):
    await admit(ENTERED)
    [request] = client.all("podrecords")[0]["progress"]["requests"]
    assert (request["by"], request["userExtra"]) == ("role/admin", {"sessionName": "oncall"})


async def test_a_change_that_leaves_the_marks_alone_costs_no_request(admit, client):
    await admit(ENTERED, version(1, marks(session()), labels={"team": "shop"}))
    await admit(version(1))
    assert client.requests == []


async def test_a_session_that_an_admin_writes_by_hand_comes_with_the_admins_name(admit, client):
    await admit(ENTERED, version(1, marks(session(), session(user="framed"))))
    [event] = client.all("podrecords")[0]["spec"]["events"]
    assert (event["type"], event["by"]) == ("edited", "role/admin")


@pytest.mark.parametrize("error", [CUT, refusal(403), None], ids=["cut", "refused", "silent"])
async def test_a_record_that_cannot_be_written_refuses_nothing_and_the_log_has_the_name(
    admit, client, clock, error
):
    client.fail("create", error)
    with capture_logs() as lines:
        assert await admit(ENTERED) == Verdict()
    assert [(each["event"], each["user"]) for each in lines] == [("request not recorded", "role/admin")]
    assert clock.monotonic() < 4
