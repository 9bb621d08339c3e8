"""The verbs of ./dev."""

import argparse
import compileall
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from devtools import audit_feed, checks, cluster, demo, image, locks, release, tools, workers
from devtools.layout import CHECKOUT, CLUSTER_NAME, MAX_NODES, STATE, VENV_BIN
from devtools.shell import DevError, beside, say
from devtools.vm import guest, qemu


def up(
    *,
    kubernetes: str | None = None,
    nodes: int = 1,
    audit: bool = False,
    cluster_only: bool = False,
    for_tests: bool = True,
) -> None:
    """Afterwards this process is on the cluster's network."""
    _compile_source()
    _become_root()
    os.umask(0o022)  # files end up in images, which other users run

    def download() -> None:
        with beside(image.download_wheels):
            if for_tests:
                tools.install_for_tests()

    def build(path: str) -> None:
        # On a slow machine even an idle cluster would take most of the CPU from the build.
        download()
        image.build_ahead(path)

    with locks.only_one(f"{CLUSTER_NAME}.cluster"):
        cluster.ensure(kubernetes or os.environ.get("DEV_KUBERNETES"), None if cluster_only else build)
    if not cluster_only:
        download()
    cluster.enter()
    if not workers.is_sized(nodes):
        with locks.installation().hold(exclusive=True):
            workers.resize(nodes)
    if cluster_only:
        return
    # Tests may go on through a rolling upgrade, but not through a restart of the API server.
    with locks.installation().hold(exclusive=False):
        restarts = audit != audit_feed.is_on()
        with locks.installation().hold(exclusive=restarts), locks.only_one(f"{CLUSTER_NAME}.release"):
            release.ship(image.build())
            before = release.pods()
            release.apply()
            release.wait_until_rolled_out(unless_crashing_but_for=before)
            audit_feed.switch(audit)
            release.wait_until_working()
    say(f"podshed is running, {'with' if audit else 'without'} an audit feed. Reach it with ./dev run")


def fetch() -> None:
    _become_root()
    os.umask(0o022)
    tools.install(os.environ.get("DEV_KUBERNETES") or tools.DEFAULT_KUBERNETES)
    with beside(image.download_wheels):
        tools.install_for_tests()


def run(command: list[str]) -> NoReturn:
    if not command:
        raise DevError("give a command, as in ./dev run kubectl get pods")
    _become_root()
    cluster.enter()
    _replace_with(command)


def down(*, purge: bool) -> None:
    if not STATE.exists() and not purge:
        return
    _become_root()
    checks.remove_twin()
    with locks.only_one(f"{CLUSTER_NAME}.cluster"):
        cluster.remove()
    if purge:
        with locks.only_one("images"):
            shutil.rmtree(image.STORAGE, ignore_errors=True)


def check() -> None:
    _compile_source()
    checks.run_without_cluster()


def test(arguments: list[str]) -> None:
    if obstacle := _cluster_obstacle():
        if os.environ.get("CI"):
            raise DevError(f"can't run the cluster tests, and CI may not leave them out: {obstacle}")
        if arguments:
            checks.run_all([["pytest", *arguments]])
        else:
            check()
        say(f"left out the cluster tests: {obstacle}")
    elif arguments:
        if may_reach_cluster_tests(arguments):
            up()
        _replace_with([str(VENV_BIN / "pytest"), *arguments])
    else:
        _become_root()
        checks.run_everything(start_cluster=up)


def play_demo(part: str) -> None:
    up(for_tests=False)
    with locks.installation().hold(exclusive=False):
        demo.play(part)
    others = ", ".join(name for name in demo.PARTS if name != part)
    print(f"\nThe cluster is still running; ./dev down removes it. ./dev demo PART also shows: {others}.")


def docs(*, with_picture: bool) -> None:
    from devtools.manual import pages, picture  # they import all of podshed, which no other verb needs

    if with_picture:
        up(for_tests=False)
        with locks.installation().hold(exclusive=False):
            pages.PICTURE.write_text(picture.of_a_new_run())
    else:
        _become_root()
        folders = tools.install(os.environ.get("DEV_KUBERNETES") or tools.DEFAULT_KUBERNETES)
        os.environ["PATH"] = os.pathsep.join([str(VENV_BIN), *map(str, folders), os.environ["PATH"]])
    pages.write()


def bench(arguments: list[str]) -> NoReturn:
    if not {"-h", "--help"} & set(arguments):
        up()
    os.chdir(CHECKOUT)
    _replace_with([sys.executable, "-m", "bench", *arguments])


def vm(release: str, command: list[str]) -> NoReturn:
    _become_root()
    os.umask(0o022)
    os.environ["PATH"] = f"{os.environ.get('PATH', '')}:{tools.SYSTEM_PATH}"
    sys.exit(qemu.run_in_vm(release, command[1:] if command[:1] == ["--"] else command))


def may_reach_cluster_tests(arguments: list[str]) -> bool:
    named = [Path(argument.split("::")[0]) for argument in arguments if argument]
    paths = [path.resolve() for path in named if os.path.exists(path)]  # noqa: PTH110 (may be too long a name)
    tests = CHECKOUT / "tests" / "cluster"
    return not paths or any(path.is_relative_to(tests) or tests.is_relative_to(path) for path in paths)


def _compile_source() -> None:
    """As pip does for a wheel. Where Python may write no bytecode, each command would compile it anew."""
    compileall.compile_dir(CHECKOUT / "src", quiet=2)


def _cluster_obstacle() -> str | None:
    if sys.platform != "linux":
        return "they need Linux"
    if not shutil.which("apt-get"):
        return "they need Debian or Ubuntu"
    if os.geteuid() != 0:
        ask = ["sudo", "true"] if sys.stdin.isatty() else ["sudo", "--non-interactive", "true"]
        if not shutil.which("sudo") or subprocess.run(ask, capture_output=True).returncode:
            return "they need root, and sudo didn't give it"
    return None


def _become_root() -> None:
    if sys.platform == "linux" and os.geteuid() == 0:
        return
    if _cluster_obstacle():
        raise DevError("the local cluster needs Debian or Ubuntu, and root through sudo")
    keep = [f"PATH={os.environ.get('PATH', '')}:{tools.SYSTEM_PATH}", "PYTHONDONTWRITEBYTECODE=1"]
    _replace_with(["sudo", "--preserve-env", "--set-home", "env", *keep, *sys.orig_argv])


def _replace_with(command: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    try:
        os.execvp(command[0], command)
    except OSError as error:
        say(f"can't run {command[0]}: {error.strerror}")
        sys.exit(127)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev", description="Each verb installs what it lacks.")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    show = verbs.add_parser("demo", help="show podshed at work on the local cluster")
    show.add_argument("part", nargs="?", default="sessions", choices=demo.PARTS)
    verbs.add_parser("check", help="lint, types and unit tests, with no cluster and no root")
    verbs.add_parser("test", help="lint, types, unit and cluster tests; or pytest with the arguments given")
    start = verbs.add_parser("up", help="start the cluster, build the image and install the chart")
    start.add_argument("--audit", action="store_true", help="feed the recorder the API server's audit events")
    start.add_argument("--cluster-only", action="store_true", help="build and install nothing")
    start.add_argument("--kubernetes", metavar="VERSION", help=f"default: {tools.DEFAULT_KUBERNETES}")
    sizes = range(1, MAX_NODES + 1)
    start.add_argument("--nodes", type=int, choices=sizes, default=1, metavar="N", help="default: 1")
    verbs.add_parser("run", help="run a command on the cluster's network, as its admin")
    verbs.add_parser("bench", help="measure the figures in docs/performance.md")
    write = verbs.add_parser("docs", help="write the pages of the reference that are made from the source")
    write.add_argument("--picture", action="store_true", help="also run the demo, for the README's picture")
    boot = verbs.add_parser(
        "vm", help="run a command, or a shell, in a stock Debian with a copy of this tree"
    )
    boot.add_argument(
        "--debian", choices=guest.RELEASES, default=guest.DEFAULT_RELEASE, help="default: %(default)s"
    )
    boot.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    verbs.add_parser("fetch", help="install all that the other verbs need, so that they work offline")
    stop = verbs.add_parser("down", help="remove the cluster")
    stop.add_argument("--purge", action="store_true", help="also remove the cached image layers")
    return parser


def main() -> None:
    try:
        if not re.fullmatch(r"[a-z0-9-]{1,40}", CLUSTER_NAME):  # it names a folder that `down` removes
            raise DevError(f"DEV_CLUSTER may hold 40 small letters, digits and dashes, not {CLUSTER_NAME!r}")
        match sys.argv[1:]:
            case ["run", "--", *command] | ["run", *command]:
                run(command)
            case ["test", *arguments]:
                return test(arguments)
            case ["bench", *arguments]:
                bench(arguments)
        options = _parser().parse_args()
        match options.verb:
            case "demo":
                play_demo(options.part)
            case "up":
                up(
                    kubernetes=options.kubernetes,
                    nodes=options.nodes,
                    audit=options.audit,
                    cluster_only=options.cluster_only,
                )
            case "check":
                check()
            case "docs":
                docs(with_picture=options.picture)
            case "fetch":
                fetch()
            case "vm":
                vm(options.debian, options.command)
            case "down":
                down(purge=options.purge)
    except DevError as error:
        sys.exit(f"dev: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
