import os
import signal
import subprocess

from tests.unit.render.apps import command, config_map, pipeline, rendered, write


def test_the_next_render_removes_what_a_killed_one_left_and_spares_a_running_one(tmp_path):
    steps = pipeline({"resources": ["a.yaml"]}, {"function": {"exec": "./wait"}})
    script = '#!/bin/sh\ncat >"$TMPDIR/secret"\necho $$ >started\nexec sleep 600\n'
    slow = write(tmp_path / "slow", {"podshed.yaml": steps, "a.yaml": config_map("a"), "wait": script})
    quick = write(tmp_path / "quick", {"a.yaml": config_map("a")})
    temporary = write(tmp_path / "tmp", {"podshed-render-notes/mine": ""})
    env = {"TMPDIR": str(temporary)}
    os.mkfifo(slow / "started")
    with subprocess.Popen(command(slow, "--allow-exec=./wait"), env=os.environ | env) as first:
        function = int((slow / "started").read_text())
        try:
            rendered(quick, env=env)
            assert list(temporary.rglob("secret"))
        finally:
            first.kill()
    try:
        rendered(quick, env=env)
    finally:
        os.kill(function, signal.SIGKILL)
    assert [path.name for path in temporary.rglob("*")] == ["podshed-render-notes", "mine"]
