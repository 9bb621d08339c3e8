"""A chart repository and a registry, for the `serve` fixture."""

import base64
import hashlib
import json
from http.server import SimpleHTTPRequestHandler

import yaml

from tests.unit.render.apps import by_name, write

PASSWORD = "made-up:pass"
BASIC = "Basic " + base64.b64encode(f"robot:{PASSWORD}".encode()).decode()


def start(serve, *, locked=False, tls=False):
    """`site.logins` notes each Authorization, and `site.redirects` maps paths. `site.realm` gives tokens."""

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            given, path = self.headers.get("Authorization"), self.path.partition("?")[0]
            site.logins.add(given)
            wanted = "Bearer granted" if site.realm and path != "/token" else BASIC
            if locked and given != wanted:
                challenge = f'Bearer realm="{site.realm}",service="s"' if site.realm else 'Basic realm="s"'
                return self.answer(401, "WWW-Authenticate", challenge)
            if path in site.redirects:
                return self.answer(302, "Location", site.redirects[path])
            return super().send_head()

        def answer(self, status, *header):
            self.send_response(status)
            self.send_header(*header)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def guess_type(self, path):
            return "application/vnd.oci.image.manifest.v1+json"

    site = serve(Handler, tls=tls)
    site.logins, site.redirects, site.realm, site.entries = set(), {}, "", {}
    write(site.folder, {"token": json.dumps({"token": "granted"})})
    return site


def publish(site, name, version, archive, url=None):
    file = f"{name}-{version}.tgz"
    entry = {"apiVersion": "v2", "name": name, "version": version, "urls": [url or file]}
    site.entries.setdefault(name, []).append(entry)
    index = yaml.safe_dump({"apiVersion": "v1", "entries": site.entries})
    write(site.folder, {file: archive, "index.yaml": index})


def push(site, name, version, archive):
    """Returns the path of the chart's layer."""

    def store(folder, kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        write(site.folder, {f"v2/charts/{name}/{folder}/{digest}": data})
        return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest, "size": len(data)}

    layer = store("blobs", "chart.content.v1.tar+gzip", archive)
    config = store("blobs", "config.v1+json", json.dumps({"name": name, "version": version}).encode())
    manifest = json.dumps({"schemaVersion": 2, "config": config, "layers": [layer]}).encode()
    store("manifests", "", manifest)
    tags = site.entries[name] = [*site.entries.get(name, []), version.replace("+", "_")]
    files = {f"manifests/{tags[-1]}": manifest, "tags/list": json.dumps({"tags": tags})}
    write(site.folder / "v2/charts" / name, files)
    return f"/v2/charts/{name}/blobs/{layer['digest']}"


def versions_in(manifests):
    return {name: each["data"]["version"] for name, each in by_name(manifests).items()}
