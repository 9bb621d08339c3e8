import shutil
import sys
from pathlib import Path

from devtools import image
from tests.cluster.harness import run


def install(package, environment):
    """Into a new environment. Returns a PATH with it and the cluster's tools, but not the checkout."""
    run("/usr/bin/python3", "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment, "install", "--no-index", "--no-compile"]
    run(*pip, "--find-links", image.download_wheels(), package)
    tools = [Path(shutil.which(name)).parent for name in ("kubectl", "helm")]
    return ":".join(map(str, [environment / "bin", *tools, "/usr/bin", "/bin"]))
