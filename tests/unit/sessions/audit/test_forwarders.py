"""The forwarders in deploy/audit. The EKS script really runs; Vector is followed from its source."""

import asyncio
import json
import os
import re
import shutil
import sys
from pathlib import PurePath

import pytest
import yaml
from aiohttp import web

from devtools.layout import CHECKOUT
from podshed.sessions.audit.intake import BODY_BYTES, read_body
from tests.unit.inputs.authorities import issue
from tests.unit.inputs.servers import serving
from tests.unit.sessions.audit.samples import event

TOKEN = "0123456789abcdef"
START, MINUTE, HOUR = 1_900_000_000, 60, 3600

# Stand-ins for the cloud and the clock. `aws` prints what the real one prints for that query.
PROGRAMS = {
    "aws": """
        [[ $* == *'--output text --query events[].[message]'* && $* =~ --start-time\\ ([0-9]+)000 ]] || exit 2
        now=$(date)
        [[ -e aws-fails-at-$now ]] && exit 255
        awk -F '\\t' -v from=${BASH_REMATCH[1]} -v to=$now '$1 >= from && $1 <= to { print $2 }' log
    """,
    "date": "head -n 1 times",
    "sleep": "sed -i 1d times; [[ -s times ]] || kill $PPID",
}

on_linux = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("curl"), reason="the script needs curl and GNU's tools"
)


def forwarder(cloud):
    """Its files, and its pod's spec."""
    _, settings, deployment = yaml.safe_load_all((CHECKOUT / f"deploy/audit/{cloud}.yaml").read_text())
    return settings["data"], deployment["spec"]["template"]["spec"]


def record(name, padding=0):
    return json.dumps(event(pod=name, userAgent="x" * padding))


class Poller:
    """Runs the script for one round at each of the given times, against a recorder that notes pods' names."""

    def __init__(self, folder):
        self.folder, self.limit, self.is_down = folder, BODY_BYTES, lambda *_: False
        self.stored, self.statuses = [], []

    async def answer(self, request):
        assert request.headers["Authorization"] == f"Bearer {TOKEN}"
        body, status = await request.content.read(), 413
        if len(body) <= self.limit:
            names = [found.object_ref.name for found in read_body(body)[0]]
            status = 503 if self.is_down(int((self.folder / "times").read_text().split()[0]), names) else 200
            self.stored += names if status == 200 else []
        self.statuses.append(status)
        return web.Response(status=status)

    async def run(self, log, times):
        """Returns what the script has logged."""
        ca, pair = issue()
        (self.folder / "ca.crt").write_bytes(ca)
        (self.folder / "log").write_text("".join(f"{time}\t{line}\n" for time, line in log))
        (self.folder / "times").write_text("".join(f"{time}\n" for time in times))
        for name, text in PROGRAMS.items():
            (self.folder / name).write_text(f"#!/bin/bash\n{text}\n")
            (self.folder / name).chmod(0o755)
        env = {"PATH": f"{self.folder}:{os.environ['PATH']}", "TMPDIR": str(self.folder)}
        async with serving(self.answer, pair) as port:
            script = forwarder("eks")[0]["forward.sh"].replace("/etc/forwarder", ".")
            process = await asyncio.create_subprocess_exec(
                *("bash", "-c", script.replace("podshed-recorder.podshed.svc", f"127.0.0.1:{port}")),
                env=env | {"CLUSTER": "prod", "TOKEN": f"{TOKEN}\r\n"},
                cwd=self.folder,
                stderr=asyncio.subprocess.PIPE,
            )
            return (await process.communicate())[1].decode()


@pytest.fixture
def poller(tmp_path):
    return Poller(tmp_path)


@on_linux
async def test_more_records_than_fit_in_one_body_all_arrive(poller):
    names = [f"web-{number}" for number in range(200)]
    log = [(START, record(name, BODY_BYTES // 190)) for name in names]
    assert await poller.run(log, [START]) == ""
    assert (poller.stored, set(poller.statuses)) == (names, {200})


@on_linux
async def test_a_refused_batch_is_halved_and_only_a_record_that_can_never_fit_is_skipped(poller):
    poller.limit = 3000
    names = [f"web-{number}" for number in range(11)]
    log = [(START, record(name, 5000 * (name == "web-4"))) for name in names]
    said = await poller.run(log, [START, START + HOUR, START + 2 * HOUR])
    assert poller.stored == [name for name in names if name != "web-4"] * 2  # rounds overlap
    assert said.splitlines() == ["the recorder answered 413; records skipped: 1"] * 2


@on_linux
@pytest.mark.parametrize("broken", ["recorder", "aws"])
async def test_records_from_a_long_outage_arrive_after_it(poller, broken):
    if broken == "aws":
        (poller.folder / f"aws-fails-at-{START + HOUR}").touch()
    else:
        poller.is_down = lambda now, _: now == START + HOUR
    await poller.run([(START + MINUTE, record("web"))], [START + hours * HOUR for hours in range(4)])
    assert poller.stored == ["web"]


@on_linux
async def test_a_pod_that_can_never_be_marked_is_given_up_on_aloud(poller):
    poller.is_down = lambda _, names: "stuck" in names
    log = [(START, record("stuck")), (START + 7 * HOUR, record("web"))]
    said = await poller.run(log, [START, START + 5 * HOUR, START + 7 * HOUR])
    assert (poller.statuses, poller.stored) == ([503, 503, 200], ["web"])
    assert "giving up" in said


def as_vector_reads_it(cloud, secrets):
    """It replaces SECRET[backend.key] in the text, and parses afterwards."""
    files, pod = forwarder(cloud)
    [mount] = [mount for mount in pod["containers"][0]["volumeMounts"] if mount["name"] == "settings"]
    [volume] = [volume for volume in pod["volumes"] if volume["name"] == "settings"]
    mounted = {
        PurePath(mount["mountPath"], item["path"]): (source["secret"]["name"], item["key"])
        for source in volume["projected"]["sources"]
        for item in source.get("secret", {}).get("items", ())
    }

    def look_up(placeholder):
        backend = yaml.safe_load(files["vector.yaml"])["secret"][placeholder[1]]
        assert backend["type"] == "directory"
        text = secrets[mounted[PurePath(backend["path"], placeholder[2])]]
        return text.rstrip() if backend.get("remove_trailing_whitespace") else text

    # Its releases differ on variables: some expand them, some refuse a newline in one, some do neither.
    assert "$" not in files["vector.yaml"]
    return yaml.safe_load(re.sub(r"SECRET\[(\w+)\.([\w.]+)\]", look_up, files["vector.yaml"]))


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_vector_gets_its_secrets_without_the_newline_that_their_files_end_in(ending):
    connection = "Endpoint=sb://hub.example/;SharedAccessKey=a+b/c="
    secrets = {
        ("podshed-audit", "token"): TOKEN + ending,
        ("event-hub", "connection-string"): connection + ending,
    }
    aks, gke = (as_vector_reads_it(cloud, secrets) for cloud in ("aks", "gke"))
    assert [each["sinks"]["podshed"]["auth"]["token"] for each in (aks, gke)] == [TOKEN, TOKEN]
    login = aks["sources"]["hub"]["sasl"]
    assert (login["username"], login["password"]) == ("$ConnectionString", connection)
