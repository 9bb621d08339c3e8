"""Stands in for argocd-cmp-server, inside the plugin's container. Requests come by HTTP, not gRPC.

As the real one does, it unpacks a fresh copy of the repository with its modes reset, runs plugin.yaml's
commands in the app's folder with the container's environment and the app's, and kills their process group.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml


def run(command, folder, env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=env, text=True, process_group=0, **pipes) as process:
        try:
            stdout, stderr = process.communicate(timeout=240)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return {"code": process.returncode, "stdout": stdout, "stderr": stderr}


def answer(request):
    spec = yaml.safe_load(Path("/home/argocd/cmp-server/config/plugin.yaml").read_text())["spec"]
    with tempfile.TemporaryDirectory(prefix="_cmp_server") as copy:
        for name, content in request["files"].items():
            path = Path(copy, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content["link"]) if isinstance(content, dict) else path.write_text(content)
        env = os.environ | {name: value for name, value in request["env"].items() if value}
        folder = Path(copy, env["ARGOCD_APP_SOURCE_PATH"])
        found = run(spec["discover"]["find"]["command"], folder, env)
        if found["code"] or not found["stdout"].strip():
            return found | {"claimed": False}
        return run(spec["generate"]["command"], folder, env) | {"claimed": True}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.dumps(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("", 8081), Handler).serve_forever()
