"""What the tests of Kustomize share: a Git server, and the real tool's answer."""

import json
import os
import subprocess
from http.server import SimpleHTTPRequestHandler

from tests.cluster.harness import run
from tests.unit.render.apps import write


class GitHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        request = {
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        env = {**os.environ, **request, "GIT_PROJECT_ROOT": self.directory, "GIT_HTTP_EXPORT_ALL": "1"}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        self.send_response(404 if answer.startswith(b"Status:") else 200)
        self.flush_headers()
        self.wfile.write(answer)

    def do_POST(self):
        self.do_GET()


def commit(folder, files):
    write(folder, files)
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*who, "commit", "--message=Test"]):
        run("git", *command, cwd=folder)
    return folder


def built(folder, *flags):
    return run("kustomize", "build", "--enable-alpha-plugins", *flags, folder).stdout


def policy(folder, **rules):
    return f"--policy={write(folder, {'policy.yaml': json.dumps(rules)}) / 'policy.yaml'}"
