import gzip
import json
from io import FileIO

import pytest

from podshed.errors import PodshedError
from podshed.sessions.audit import sender, tokens
from podshed.sessions.audit.intake import read_body
from podshed.sessions.audit.sender import Recorder, send
from podshed.sessions.audit.tokens import Tokens
from tests.unit.sessions.audit.samples import FORMS, STARTED, event, lines

TOKEN = "0123456789abcdef"


def send_file(folder, data, bodies):
    (folder / "audit.log").write_bytes(data)
    with FileIO(folder / "audit.log") as source:
        return send(source, "audit.log", bodies.append)


@pytest.mark.parametrize("form", ["lines", "GKE"])
def test_the_recorder_reads_from_the_batches_what_it_would_have_read_from_the_file(tmp_path, form):
    data = FORMS[form]([event(STARTED, audit_id=str(number)) for number in range(450)])
    bodies = []
    assert send_file(tmp_path, data, bodies).accepted == 450
    assert len(bodies) == 3
    assert [found for body in bodies for found in read_body(body)[0]] == read_body(data)[0]


def test_other_records_and_request_bodies_never_leave_the_machine(tmp_path):
    bodies = []
    send_file(tmp_path, lines([event(way="log", user="hunter2"), event(requestObject="hunter2")]), bodies)
    assert [b"hunter2" in body for body in bodies] == [False]


def test_a_users_credentials_never_leave_the_machine(tmp_path):
    user = {"username": "admins", "extra": {"sessionName": ["ann"], "iam.gke.io/user-assertion": ["hunter2"]}}
    bodies = []
    send_file(tmp_path, lines([event() | {"user": user}]), bodies)
    assert b'"extra":{"sessionName":["ann"]}' in bodies[0]
    assert b"hunter2" not in bodies[0]


def test_what_was_read_before_a_damaged_part_is_sent(tmp_path):
    bodies = []
    with pytest.raises(
        PodshedError, match=r"can't read audit\.log: the gzip data is damaged.*before that: 1"
    ):
        send_file(tmp_path, gzip.compress(lines([event(user="first")])) + b"damage", bodies)
    assert [json.loads(body)["user"]["username"] for body in bodies] == ["first"]


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [([503, 429, 200], None), ([401], "answered 401"), ([503] * 6, "answered 503: no. Sending the same")],
)
def test_only_a_failure_that_may_pass_is_tried_again(tmp_path, monkeypatch, answers, complaint):
    (tmp_path / "token").write_text(TOKEN)
    recorder, waiting = Recorder("https://127.0.0.1/audit", tmp_path / "token", None), list(answers)
    monkeypatch.setattr(recorder, "_post", lambda _: (waiting.pop(0), "no"))
    monkeypatch.setattr(sender.time, "sleep", lambda _: None)
    if complaint:
        with pytest.raises(PodshedError, match=complaint):
            recorder.deliver(b"")
    else:
        recorder.deliver(b"")
    assert waiting == []


@pytest.mark.parametrize(
    ("url", "token", "ca", "complaint"),
    [
        ("http://127.0.0.1/audit", TOKEN, None, "must have the form https://"),
        ("https://127.0.0.1:port", TOKEN, None, "can't read the recorder's URL"),
        ("https://127.0.0.1", "two\nlines", None, "must hold a token"),
        ("https://127.0.0.1", TOKEN, "token", "can't read a CA certificate"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_is_sent(tmp_path, url, token, ca, complaint):
    (tmp_path / "token").write_text(token)
    with pytest.raises(PodshedError, match=complaint):
        Recorder(url, tmp_path / "token", ca and tmp_path / ca)


def test_each_file_is_a_token_unless_it_is_short_and_a_removed_one_stops_working(tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "_REREAD_SECONDS", 0)
    (tmp_path / "..data").mkdir()
    for name, text in {"old": f"\ufeff{TOKEN}\r\n", "new": TOKEN * 2, "short": "secret", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    known = Tokens(tmp_path)
    offers = (TOKEN, TOKEN * 2, "secret", "", "é\udcff")
    assert [known.accept(f"Bearer {offer}") for offer in offers] == [True, True, False, False, False]
    (tmp_path / "old").unlink()
    assert not known.accept(f"Bearer {TOKEN}")
    assert not Tokens(None).accept(f"Bearer {TOKEN}")
