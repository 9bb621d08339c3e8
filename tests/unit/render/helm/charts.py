"""Charts as files and as archives."""

import io
import tarfile

import yaml

from tests.unit.render.apps import config_map, pipeline, write


def chart(folder, name, *dependencies, version="1.0.0"):
    about = {"apiVersion": "v2", "name": name, "version": version, "dependencies": list(dependencies)}
    template = config_map("{{ .Chart.Name }}", "\n  version: {{ .Chart.Version }}")
    return {f"{folder}/Chart.yaml": yaml.safe_dump(about), f"{folder}/templates/map.yaml": template}


def needs(name, repository, version="1.0.0", **more):
    return {"name": name, "repository": repository, "version": version, **more}


def listing(*dependencies):
    """A lock file, or requirements.yaml."""
    return yaml.safe_dump({"dependencies": list(dependencies)})


def tgz(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def packaged(name, *dependencies, version="1.0.0"):
    return tgz(chart(name, name, *dependencies, version=version))


def app_for(tmp_path, files, **step):
    files = {"app/podshed.yaml": pipeline({"helm": {"chart": "chart"} | step}), **files}
    return write(tmp_path / "repo", files) / "app"
