import asyncio
import json
import re
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from prometheus_client import REGISTRY

from podshed.history.notify import channel
from podshed.history.notify.cloudevents import CloudEvents
from podshed.history.notify.notifications import NOTIFIED, Notification, about_pause, about_pod
from podshed.history.notify.notifier import Notifier
from podshed.history.notify.post import Undelivered
from podshed.history.notify.receivers import read_receivers
from podshed.history.notify.slack import Slack
from podshed.history.record import Unsent
from podshed.service.tasks import in_background
from tests.unit.history.records import asked, observed, outbox, version
from tests.unit.pods import NOON, at, ended, marks
from tests.unit.witnessed import exited, report, witnessed

CHAT, SIEM = {"secretName": "chat", "format": "slack"}, {"secretName": "siem", "format": "cloudevents"}


class Rig:
    def __init__(self, clock, entries):
        self.clock, self.tries, self.sent, self.answer = clock, [], {"chat": [], "siem": []}, lambda *_: None
        self.notifier = Notifier(read_receivers(json.dumps(entries), Path()), self._post, clock)

    async def _post(self, receiver, message):
        self.tries.append(self.clock.monotonic())
        if error := self.answer(receiver.name, message):
            raise error if isinstance(error, Exception) else await asyncio.Future()
        self.sent[receiver.name].append(json.loads(message.body))

    def tell(self, key, pod="web", who="dev", detail="", namespace="shop"):
        kind, data = key.partition(".")[0], msgspec.Raw(b"{}")
        made = Notification(f"{pod}.{key}", kind, self.clock.now(), f"{namespace}/{pod}", who, detail, data)
        self.notifier.send(pod, namespace, [Unsent(key)], lambda _: made, lambda: None)

    def remaining(self, key):
        return self.notifier.remaining("web", "shop", [Unsent(key)])


@asynccontextmanager
async def running(clock, *entries):
    rig = Rig(clock, entries)
    async with in_background([rig.notifier.run()]):
        yield rig


def dropped():
    return (
        REGISTRY.get_sample_value("podshed_notifications_total", {"receiver": "siem", "result": "dropped"})
        or 0
    )


async def test_a_receiver_that_hangs_delays_no_other_and_the_outbox_remembers_who_has_had_it(clock):
    async with running(clock, CHAT, SIEM) as rig:
        rig.answer = lambda name, _: name == "chat"
        rig.tell("entered.1")
        await clock.advance(5)
        rig.tell("entered.1")
        rig.tell("left.1")
        await clock.advance()
    assert [each["id"] for each in rig.sent["siem"]] == ["web.entered.1", "web.left.1"]
    assert rig.remaining("entered.1") == (Unsent("entered.1", ("siem",)),)


async def test_entries_for_one_secret_add_up_and_each_event_is_heard_once(clock):
    entries = (
        SIEM | {"events": ["entered"], "namespaces": ["prod-*"]},
        SIEM | {"events": ["entered", "left"], "namespaces": ["*-eu"]},
    )
    async with running(clock, *entries) as rig:
        for namespace in ("prod-eu", "prod-us", "shop"):
            for key in ("entered.1", "left.1", "held.1"):
                rig.tell(key, pod=namespace, namespace=namespace)
        await clock.advance()
    assert [each["id"] for each in rig.sent["siem"]] == [
        "prod-eu.entered.1",
        "prod-eu.left.1",
        "prod-us.entered.1",
    ]
    assert rig.remaining("entered.1") == ()


async def test_an_outage_is_waited_out_in_order_and_never_sooner_than_a_429_asks(clock):
    async with running(clock, SIEM) as rig:
        rig.answer = lambda *_: clock.monotonic() < 3600 and Undelivered("busy", 429, 30)
        rig.tell("entered.1")
        rig.tell("left.1")
        await clock.advance(3700)
    assert [each["id"] for each in rig.sent["siem"]] == ["web.entered.1", "web.left.1"]
    assert all(
        30 <= later - earlier <= 90 for earlier, later in zip(rig.tries[:-2], rig.tries[1:-1], strict=True)
    )


async def test_a_message_that_is_refused_holds_up_no_other_and_is_dropped_and_counted_after_a_day(clock):
    before = dropped()
    async with running(clock, SIEM) as rig:
        rig.answer = lambda _, message: b"entered" in message.body and Undelivered("too large", 413)
        rig.tell("entered.1")
        rig.tell("left.1")
        await clock.advance(timedelta(hours=23.9).total_seconds())
        assert (len(rig.sent["siem"]), dropped(), len(rig.remaining("entered.1"))) == (1, before, 1)
        await clock.advance(600)
    assert (dropped(), rig.remaining("entered.1")) == (before + 1, ())


async def test_what_finds_no_room_in_memory_or_in_its_record_is_counted(clock, monkeypatch):
    monkeypatch.setattr(channel, "MAX_BYTES", 5500)
    before, rig = dropped(), Rig(clock, [SIEM])
    for number in range(8):
        rig.tell(f"entered.{number}")
    rig.notifier.send("web", "shop", [Unsent("left.0")], lambda _: None, lambda: None)
    assert dropped() == before + 4


async def test_200_execs_are_a_few_messages(clock):
    async with running(clock, CHAT) as rig:
        for number in range(200):
            rig.tell(f"entered.{number}", detail="exec sh")
            await clock.advance(0.1)
            rig.tell(f"left.{number}")
        await clock.advance(600)
    assert len(rig.sent["chat"]) == 3
    counts = re.findall(r"dev entered shop/web (\d+) times: exec sh ", json.dumps(rig.sent["chat"]))
    assert sum(map(int, counts)) == 200


async def test_500_pods_evicted_at_the_default_pace_are_a_few_messages_and_an_entry_waits_a_minute_at_most(
    clock,
):
    async with running(clock, CHAT) as rig:
        for number in range(500):
            rig.tell("tainted.1", f"web-{number}", "scanner", "CVE")
        for number in range(500):
            await clock.advance(1)
            rig.tell("evicted.pod", f"web-{number}", "podshed", "tainted: CVE")
        rig.tell("entered.1", who="intruder")
        await clock.advance(60)
    texts = [each["text"] for each in rig.sent["chat"]]
    assert len(texts) == 7
    assert texts[0].startswith("scanner tainted 500 pods (shop/web-0, shop/web-1, shop/web-2, ...): CVE [")
    assert "intruder entered" in texts[-1]


def text_of(*told):
    made = [
        Notification(str(n), kind, NOON, "shop/web", who, detail, b"")
        for n, (kind, who, detail) in enumerate(told)
    ]
    body = json.loads(Slack().message(made, "").body)
    assert body["mrkdwn"] is False
    return body["text"]


@pytest.mark.parametrize(
    "nasty", ["<!channel>", "<@U1>", "<https://x.example|y>", "@here", "a\nb entered", "x" * 9000]
)
def test_a_name_or_a_reason_stays_text_in_one_line(nasty):
    text = text_of(("tainted", nasty, nasty))
    assert not {"<", ">", "\n"} & set(text)
    assert "@here" not in text
    assert len(text) < 500


def test_a_crowd_of_lines_is_cut_with_a_count_and_hides_no_entry():
    lines = text_of(
        *(("tainted", f"robot-{n}", "") for n in range(40)), ("entered", "a@b.example", "")
    ).splitlines()
    assert (len(lines), lines[0][:19]) == (16, "a@b.example entered")
    assert lines[-1].startswith("And more: 26 tainted.")


def test_the_official_sdk_reads_an_event_about_a_pod_and_one_about_a_pause():
    record = observed(version(1, marks(ended(at(seconds=9))), witnessed(exited(report(files=["/etc/app"])))))
    told = [
        *(about_pod(record, key) for key in outbox(record)),
        about_pause("x", asked("paused", "dev", id="paused.1")),
    ]
    messages = [CloudEvents().message([each], "") for each in told]
    _, left, paused = (
        from_http_event(HTTPMessage({"Content-Type": m.content_type}, m.body)) for m in messages
    )
    assert (left.get_id(), left.get_type(), left.get_time()) == (
        "uid-1.left.s0",
        "dev.podshed.left",
        at(seconds=9),
    )
    assert (left.get_data()["changes"][0]["files"], told[1].detail) == (["/etc/app"], "changed /etc/app")
    assert (paused.get_source(), paused.get_subject()) == ("/podshed", None)


def test_the_chart_knows_the_same_events():
    schema = json.loads((Path(__file__).parents[4] / "charts/podshed/values.schema.json").read_text())
    assert schema["properties"]["notify"]["items"]["properties"]["events"]["items"]["enum"] == [*NOTIFIED]
